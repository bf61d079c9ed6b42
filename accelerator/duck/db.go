package duck

import (
	"context"
	"fmt"
	"path/filepath"
	"strconv"

	capi "github.com/duckdb/duckdb-go-bindings"

	"accelproxy/internal/wire"
)

// RowGroup is the most rows that one zone map covers.
const RowGroup = 122_880

// Options say where a database lives and what it may use.
type Options struct {
	// Path is the database file; "" is a database in memory that cannot spill.
	Path string
	// MemoryLimit is in bytes. Zero is half of the machine's memory, and for Threads, one for each core.
	MemoryLimit int64
	Threads     int
	// OwnWorkers starts none of DuckDB's Threads: the caller runs Workers instead.
	OwnWorkers bool
	// Settings are further DuckDB settings.
	Settings map[string]string
}

// DB is an open database. Its SQL can neither reach files outside its folder nor load extensions.
type DB struct {
	Raw capi.Database

	// catalog names an attached file.
	catalog string
	setUp   *setUp
	fatal   chan error
	pace    *pace
}

// Fatal delivers an error that IsFatal, whichever connection met it.
func (db *DB) Fatal() <-chan error { return db.fatal }

// Open opens or creates a database.
func Open(options Options) (*DB, error) {
	var config capi.Config
	if capi.CreateConfig(&config) == capi.StateError {
		return nil, &Error{Message: "cannot allocate a configuration"}
	}
	defer capi.DestroyConfig(&config)
	for _, s := range options.settings() {
		if capi.SetConfig(config, s[0], s[1]) == capi.StateError {
			return nil, &Error{capi.ErrorTypeSettings, fmt.Sprintf("cannot set %s to %q", s[0], s[1])}
		}
	}
	db := DB{fatal: make(chan error, 1), setUp: new(setUp)}
	var message string
	if capi.OpenExt(options.Path, &db.Raw, config, &message) == capi.StateError {
		capi.Close(&db.Raw)
		return nil, &Error{capi.ErrorTypeErrorIO, message}
	}
	// Only an open database takes a list of folders, which Attach needs.
	confine := "SET enable_external_access = false"
	if options.Path != "" {
		confine = "SET allowed_directories = [" + wire.Quote(filepath.Dir(options.Path)) + "]; " + confine
	}
	if err := db.exec(confine); err != nil {
		db.Close()
		return nil, err
	}
	return &db, nil
}

func (o Options) settings() [][2]string {
	spill := ""
	if o.Path != "" {
		spill = filepath.Join(filepath.Dir(o.Path), "duckdb-temp")
	}
	// DuckDB's default of 80% would crowd out a source on the same machine.
	memory := "50%"
	if o.MemoryLimit > 0 {
		memory = fmt.Sprintf("%dB", o.MemoryLimit)
	}
	settings := [][2]string{{"temp_directory", spill}, {"memory_limit", memory}}
	if o.Threads > 0 {
		settings = append(settings, [2]string{"threads", strconv.Itoa(o.Threads)})
	}
	for name, value := range o.Settings {
		settings = append(settings, [2]string{name, value})
	}
	if o.OwnWorkers {
		settings = append(settings, [2]string{"external_threads", strconv.Itoa(o.Threads)})
	}
	return append(settings,
		[2]string{"autoinstall_known_extensions", "false"},
		[2]string{"autoload_known_extensions", "false"},
		[2]string{"allow_community_extensions", "false"})
}

// Connect opens a connection.
func (db *DB) Connect() (*Conn, error) {
	conn := &Conn{fatal: db.fatal, pace: db.pace, prepared: map[string]*prepared{}}
	if capi.Connect(db.Raw, &conn.Raw) == capi.StateError {
		return nil, &Error{capi.ErrorTypeFatal, "cannot connect to the database"}
	}
	if db.catalog != "" {
		if _, err := conn.Exec(context.Background(), "USE "+db.catalog); err != nil {
			conn.Close()
			return nil, err
		}
	}
	return conn, nil
}

// Close closes the database. Close its connections first.
func (db *DB) Close() { capi.Close(&db.Raw) }
