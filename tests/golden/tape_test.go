package golden

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"accelproxy/eligibility"
	"accelproxy/eligibility/bind"
	"accelproxy/eligibility/tree"
	"accelproxy/internal/wire"
	"accelproxy/offload/ducksql"
)

// tape holds PostgreSQL's answers by question. Its file has one on each line, so that changes merge.
type tape struct {
	mutex     sync.Mutex
	answers   map[string]string
	recording bool
}

func loadTape(path string) (*tape, error) {
	text, err := os.ReadFile(path)
	t := &tape{answers: map[string]string{}}
	for line := range strings.Lines(string(text)) {
		question, answer, _ := strings.Cut(strings.TrimSpace(line), "\t")
		t.answers[question] = answer
	}
	return t, err
}

func (t *tape) String() string {
	var text strings.Builder
	for _, question := range slices.Sorted(maps.Keys(t.answers)) {
		fmt.Fprintf(&text, "%s\t%s\n", question, t.answers[question])
	}
	return text.String()
}

var errNotRecorded = errors.New("not recorded: run go test ./tests/golden -update")

type answer[T any] struct {
	Value   T
	Refusal *eligibility.Refusal
}

// replay answers from the tape, after it has recorded what live says.
func replay[T any](t *tape, question string, live func() (T, error)) (T, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	var a answer[T]
	question = strings.NewReplacer("\n", " ", "\t", " ").Replace(question)
	if _, ok := t.answers[question]; !ok && t.recording {
		var err error
		if a.Value, err = live(); err != nil && !errors.As(err, &a.Refusal) {
			return a.Value, err
		}
		t.answers[question], a = compact(a), answer[T]{}
	}
	if err := json.Unmarshal([]byte(t.answers[question]), &a); err != nil {
		return a.Value, fmt.Errorf("%s: %w", question, errNotRecorded)
	}
	if a.Refusal != nil {
		return a.Value, a.Refusal
	}
	return a.Value, nil
}

// compact is JSON without the fields that are zero, or that differ from one server to the next.
func compact(value any) string {
	var prune func(any)
	prune = func(value any) {
		switch v := value.(type) {
		case []any:
			for _, item := range v {
				prune(item)
			}
		case map[string]any:
			for name, field := range v {
				list, isList := field.([]any)
				if prune(field); field == nil || field == "" || field == false || field == json.Number("0") || isList && len(list) == 0 || name == "Fingerprint" {
					delete(v, name)
				}
			}
		}
	}
	var text bytes.Buffer
	var generic any
	encoder, decoder := json.NewEncoder(&text), json.NewDecoder(&text)
	encoder.SetEscapeHTML(false)
	decoder.UseNumber()
	_ = encoder.Encode(value)
	_ = decoder.Decode(&generic)
	prune(generic)
	_ = encoder.Encode(generic)
	return strings.TrimSpace(text.String())
}

// tapedCatalog is a bind.Catalog. As in the real one, an object has one pointer however it is found.
type tapedCatalog struct {
	tape *tape
	// role tells apart the answers that depend on the session.
	role    string
	live    bind.Catalog
	objects map[string]any
}

func intern[T any](c *tapedCatalog, oid uint32, object *T) *T {
	key := fmt.Sprintf("%T %d", object, oid)
	if c.objects[key] == nil {
		c.objects[key] = object
	}
	return c.objects[key].(*T)
}

func (c *tapedCatalog) Relation(name []string) (*tree.Relation, error) {
	return replay(c.tape, fmt.Sprint("relation ", name, c.role), func() (*tree.Relation, error) { return c.live.Relation(name) })
}

func (c *tapedCatalog) Type(oid uint32) (*tree.Type, error) {
	t, err := replay(c.tape, fmt.Sprint("type ", oid), func() (*tree.Type, error) { return c.live.Type(oid) })
	return intern(c, oid, t), err
}

func (c *tapedCatalog) TypeNamed(name []string) (*tree.Type, error) {
	t, err := replay(c.tape, fmt.Sprint("type ", name), func() (*tree.Type, error) { return c.live.TypeNamed(name) })
	if err != nil {
		return nil, err
	}
	return intern(c, t.OID, t), nil
}

func (c *tapedCatalog) Collation(oid uint32) (*tree.Collation, error) {
	found, err := replay(c.tape, fmt.Sprint("collation ", oid), func() (*tree.Collation, error) { return c.live.Collation(oid) })
	return intern(c, oid, found), err
}

func (c *tapedCatalog) CollationNamed(name []string) (*tree.Collation, error) {
	found, err := replay(c.tape, fmt.Sprint("collation ", name), func() (*tree.Collation, error) { return c.live.CollationNamed(name) })
	if err != nil {
		return nil, err
	}
	return intern(c, found.OID, found), nil
}

func (c *tapedCatalog) Routines(schema, name string, operator bool) ([]*tree.Function, error) {
	found, err := replay(c.tape, fmt.Sprintf("routines %s.%s %t%s", schema, name, operator, c.role), func() ([]*tree.Function, error) {
		found, err := c.live.Routines(schema, name, operator)
		return slices.SortedFunc(slices.Values(found), func(a, b *tree.Function) int { return int(a.OID) - int(b.OID) }), err
	})
	for i, f := range found {
		found[i] = intern(c, f.OID, f)
	}
	return found, err
}

func (c *tapedCatalog) Fields(composite uint32) ([]*tree.Attribute, error) {
	return replay(c.tape, fmt.Sprint("fields ", composite), func() ([]*tree.Attribute, error) { return c.live.Fields(composite) })
}

func (c *tapedCatalog) RowSecurity(table, role uint32) (*tree.RowSecurity, error) {
	return replay(c.tape, fmt.Sprint("policies ", table, role, c.role), func() (*tree.RowSecurity, error) { return c.live.RowSecurity(table, role) })
}

func (c *tapedCatalog) Body(function uint32) (*tree.Body, error) {
	return replay(c.tape, fmt.Sprint("body ", function, c.role), func() (*tree.Body, error) { return c.live.Body(function) })
}

func (c *tapedCatalog) Schemas(path []string, role uint32) ([]string, error) {
	return replay(c.tape, fmt.Sprint("schemas ", path, role, c.role), func() ([]string, error) { return c.live.Schemas(path, role) })
}

func (c *tapedCatalog) Analyze(sql, path string, schemas []string) (bool, error) {
	return replay(c.tape, fmt.Sprint("analyze ", sql, path, c.role), func() (bool, error) { return c.live.Analyze(sql, path, schemas) })
}

// Cast records only the casts that exist, since overloads are tried with hundreds that do not.
func (c *tapedCatalog) Cast(from, to uint32) (found, implicit, unsafe bool) {
	if c.live != nil {
		if found, implicit, unsafe = c.live.Cast(from, to); !found {
			return false, false, false
		}
	}
	row, _ := replay(c.tape, fmt.Sprint("cast ", from, to), func() ([3]bool, error) { return [3]bool{found, implicit, unsafe}, nil })
	return row[0], row[1], row[2]
}

// tapedSource is a ducksql.Source.
type tapedSource struct {
	tape *tape
	role string
	live wire.Backend
}

var _ ducksql.Source = tapedSource{}

func (s tapedSource) Evaluate(sql string, formats []int16) (batch wire.Batch, _ error) {
	rows, err := replay(s.tape, fmt.Sprint("evaluate ", sql, " ", formats, s.role), func() (rows [][]string, _ error) {
		batches, err := s.live.Exec(wire.Request{SQL: sql, Formats: formats})
		if err != nil {
			return nil, err
		}
		for row := range batches[0].All() {
			cells := make([]string, len(row))
			for i, value := range row {
				if value != nil {
					cells[i] = strconv.Quote(string(value))
				}
			}
			rows = append(rows, cells)
		}
		return rows, nil
	})
	for _, cells := range rows {
		values := make([][]byte, len(cells))
		for i, cell := range cells {
			if value, err := strconv.Unquote(cell); err == nil {
				values[i] = []byte(value)
			}
		}
		batch.Append(values...)
	}
	return batch, err
}

var settings = map[string]string{"DateStyle": "ISO, MDY", "IntervalStyle": "postgres", "TimeZone": "UTC"}

func (tapedSource) Parameter(name string) string { return settings[name] }

// Offsets stands in for a table that would fill a page.
func (tapedSource) Offsets(func(string) string, bool) (string, error) { return "offsets", nil }
