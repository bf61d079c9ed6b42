package duck

import (
	"context"
	"sync"

	"accelproxy/internal/wire"
)

// Attach opens or creates another file beside the database's own. The two share memory, workers and functions, and
// each one's connections find only its tables by their bare names. name is an identifier that needs no quotes.
func (db *DB) Attach(name, path string) (*DB, error) {
	err := db.exec("ATTACH " + wire.Quote(path) + " AS " + name)
	if err != nil {
		return nil, err
	}
	attached := *db
	attached.catalog = name
	return &attached, nil
}

// Detach closes a file that Attach opened, once the transactions that are open have ended.
func (db *DB) Detach(attached *DB) error { return db.exec("DETACH " + attached.catalog) }

type setUp struct {
	once sync.Once
	err  error
}

// SetUp runs prepare once for a database and all that are attached to it, and gives every caller its result.
func (db *DB) SetUp(prepare func(*Conn) error) error {
	db.setUp.once.Do(func() { db.setUp.err = db.connected(prepare) })
	return db.setUp.err
}

// Clear drops every table and view.
func (db *DB) Clear() error {
	return db.connected(func(conn *Conn) error {
		drops, err := conn.Strings(context.Background(), `SELECT 'DROP ' || replace(table_type, 'BASE ', '') || ' "' || table_name || '"'
			FROM information_schema.tables WHERE table_catalog = current_database()`)
		for i := 0; err == nil && i < len(drops); i++ {
			_, err = conn.Exec(context.Background(), drops[i][0])
		}
		return err
	})
}

func (db *DB) exec(sql string) error {
	return db.connected(func(conn *Conn) error {
		_, err := conn.Exec(context.Background(), sql)
		return err
	})
}

func (db *DB) connected(use func(*Conn) error) error {
	conn, err := db.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	return use(conn)
}
