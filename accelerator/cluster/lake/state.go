package lake

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"go.etcd.io/bbolt"
)

// stateFormat is the version of the state and of the files' columns.
const stateFormat = "1"

var aboutBucket, savedBucket, tablesBucket, layersBucket = []byte("about"), []byte("saved"), []byte("tables"), []byte("layers")

// state is the file that says what the warehouse holds.
type state struct {
	*bbolt.DB
	// namespace is also the folder in the warehouse.
	namespace string
}

// savedTable names its layers, which are saved once each.
type savedTable struct {
	definition
	Layers []string
}

func openState(path string) (*state, error) {
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: time.Second})
	if err != nil {
		return nil, fmt.Errorf("opening %s: %w", path, err)
	}
	s := &state{DB: db}
	err = db.Update(func(tx *bbolt.Tx) error {
		for _, name := range [][]byte{aboutBucket, savedBucket, tablesBucket, layersBucket} {
			if _, err := tx.CreateBucketIfNotExists(name); err != nil {
				return err
			}
		}
		about, format, namespace := tx.Bucket(aboutBucket), []byte("format"), []byte("namespace")
		if s.namespace = string(about.Get(namespace)); s.namespace == "" {
			s.namespace = fmt.Sprintf("accelproxy_%012x", rand.Uint64()>>16)
			return errors.Join(about.Put(format, []byte(stateFormat)), about.Put(namespace, []byte(s.namespace)))
		} else if found := about.Get(format); string(found) != stateFormat {
			return fmt.Errorf("%s has format %s, and this accelproxy reads format %s", path, found, stateFormat)
		}
		return nil
	})
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return s, nil
}

func (s *state) saved() (map[string][]byte, error) {
	saved := map[string][]byte{}
	return saved, s.View(func(tx *bbolt.Tx) error {
		return tx.Bucket(savedBucket).ForEach(func(name, value []byte) error {
			saved[string(name)] = slices.Clone(value)
			return nil
		})
	})
}

func (s *state) versions(newVersion func(definition, []*layer) *version) (map[string]*version, error) {
	versions := map[string]*version{}
	return versions, s.View(func(tx *bbolt.Tx) error {
		return tx.Bucket(tablesBucket).ForEach(func(name, value []byte) error {
			var t savedTable
			err := json.Unmarshal(value, &t)
			layers := make([]*layer, len(t.Layers))
			for i, id := range t.Layers {
				layers[i] = new(layer)
				err = errors.Join(err, json.Unmarshal(tx.Bucket(layersBucket).Get([]byte(id)), layers[i]))
			}
			versions[string(name)] = newVersion(t.definition, layers)
			return err
		})
	})
}

// succession replaces one of a table's versions. Either may be nil.
type succession struct {
	name     string
	from, to *version
}

func (s *state) save(successions []succession, saved map[string][]byte) error {
	return s.Update(func(tx *bbolt.Tx) (err error) {
		for name, value := range saved {
			err = errors.Join(err, tx.Bucket(savedBucket).Put([]byte(name), value))
		}
		for _, next := range successions {
			err = errors.Join(err, next.save(tx))
		}
		return err
	})
}

func (n succession) save(tx *bbolt.Tx) (err error) {
	name, layers, before := []byte(n.name), tx.Bucket(layersBucket), map[*layer]bool{}
	if n.from != nil {
		for _, l := range n.from.layers {
			before[l] = true
		}
	}
	if n.to == nil {
		err = errors.Join(tx.Bucket(tablesBucket).Delete(name), forget(tx.Bucket(savedBucket), name))
	} else {
		t := savedTable{definition: n.to.definition}
		for _, l := range n.to.layers {
			if t.Layers = append(t.Layers, l.Name); !before[l] {
				err = errors.Join(err, put(layers, l.Name, l))
			}
			delete(before, l)
		}
		err = errors.Join(err, put(tx.Bucket(tablesBucket), n.name, t))
	}
	for l := range before {
		err = errors.Join(err, layers.Delete([]byte(l.Name)))
	}
	return err
}

func put[T savedTable | *layer](bucket *bbolt.Bucket, name string, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return bucket.Put([]byte(name), data)
}

// forget removes what is saved under a name, with or without a suffix after a dot.
func forget(saved *bbolt.Bucket, name []byte) error {
	err, prefix := saved.Delete(name), append(slices.Clip(name), '.')
	for cursor := saved.Cursor(); err == nil; {
		if key, _ := cursor.Seek(prefix); !bytes.HasPrefix(key, prefix) {
			break
		}
		err = cursor.Delete()
	}
	return err
}
