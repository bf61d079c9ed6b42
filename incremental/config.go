package incremental

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"

	"accelproxy/incremental/changelog"
	"accelproxy/incremental/source"
)

// Defaults for the zero values of Config.
const (
	DefaultName            = "accelproxy"
	DefaultMaxRetainedWAL  = 16 << 30
	DefaultCopyParallelism = 2
	DefaultMemory          = 2 << 30
)

// Kafka says how to reach a topic.
type Kafka = changelog.KafkaConfig

// Config says what to replicate, and how.
type Config struct {
	// Source is the database's URL.
	Source string
	// DataDir holds table choices and spilled changes.
	DataDir string
	// Name names the publication, and starts the slot's name. Each independent copy of a database needs its own.
	Name string
	// Tables are schema.table patterns.
	Tables []string
	// ExcludeColumns are schema.table.column patterns.
	ExcludeColumns []string
	// Kafka carries the changes when it has brokers.
	Kafka Kafka
	// Follow reads a topic that another process fills, and neither holds a slot nor publishes tables.
	Follow bool
	// MaxRetainedWAL is the most bytes that the slot may hold before it is given up.
	MaxRetainedWAL int64
	// UnboundedSlot keeps a permanent slot although the source sets no max_slot_wal_keep_size.
	UnboundedSlot bool
	// Memory is the node's, in bytes, of which replication takes up to about a quarter.
	Memory int64
	// CopyParallelism is the most COPY statements at once.
	CopyParallelism int
	// CopyBytesPerSecond throttles all first copies together; zero does not.
	CopyBytesPerSecond int64
	// PublishUnguarded publishes tables even without the event trigger that keeps them writable.
	PublishUnguarded bool
	// AssignIdentity gives each chosen table that has no replica identity its best.
	AssignIdentity bool
}

var validName = regexp.MustCompile(`^` + DefaultName + `[a-z0-9_]{0,30}$`)

// Validate reports a setting that can never work.
func (c Config) Validate() error {
	_, err := c.resolve()
	return err
}

// setup is a Config with its defaults filled in and its text parsed.
type setup struct {
	Config
	server *source.Server
	tables source.Patterns
}

// bucketMemory is how much of all buckets stays in memory. More buys no speed.
func (s setup) bucketMemory() int64 { return min(max(s.Memory/16, 4<<20), 64<<20) }

// maxRow is the most bytes of a row, which is copied several times on its way to the store.
func (s setup) maxRow() int { return int(min(max(s.Memory/32, 4<<20), 1<<30)) }

func (c Config) resolve() (s setup, err error) {
	c.Name = cmp.Or(c.Name, DefaultName)
	c.MaxRetainedWAL = cmp.Or(c.MaxRetainedWAL, DefaultMaxRetainedWAL)
	c.CopyParallelism = cmp.Or(c.CopyParallelism, DefaultCopyParallelism)
	c.Memory = cmp.Or(c.Memory, DefaultMemory)
	switch {
	case !validName.MatchString(c.Name):
		return s, fmt.Errorf("replication name %q must be %s and up to 30 more lower-case letters, digits or _", c.Name, DefaultName)
	case c.MaxRetainedWAL < 0 || c.CopyParallelism < 0 || c.CopyBytesPerSecond < 0:
		return s, errors.New("the WAL limit, copy parallelism and copy rate cannot be negative")
	case c.Follow && len(c.Kafka.Brokers) == 0:
		return s, errors.New("following a topic needs Kafka brokers")
	}
	s.Config = c
	if s.tables, err = source.ParsePatterns(c.Tables, source.TableParts); err != nil {
		return s, err
	}
	if _, err = source.ParsePatterns(c.ExcludeColumns, source.ColumnParts); err != nil {
		return s, err
	}
	if err = c.Kafka.Validate(); err != nil {
		return s, err
	}
	s.server, err = source.NewServer(c.Source, c.Name)
	return s, err
}
