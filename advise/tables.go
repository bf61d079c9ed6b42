package advise

import (
	"cmp"
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"accelproxy/incremental/source"
	"accelproxy/internal/report"
)

// leaf is a table that holds rows.
type leaf struct {
	OID         uint32
	Rows, Bytes int64
	Writes      float64
	// obstacle says why it cannot be copied, and what to do.
	obstacle string
	copied   bool
}

// leavesSQL takes sizes from the catalog, since asking the files would wait for locks. Counters outlast a restart,
// so those that were never reset count from the archiver's, which began with the cluster or its last crash.
const leavesSQL = `SELECT c.oid, greatest(c.reltuples, s.n_live_tup)::int8,
  (c.relpages::int8 + coalesce((SELECT relpages FROM pg_class WHERE oid = c.reltoastrelid), 0)) * current_setting('block_size')::int8,
  (s.n_tup_ins + s.n_tup_upd + s.n_tup_del) / greatest(1, extract(epoch FROM now() - (
    SELECT coalesce(d.stats_reset, a.stats_reset) FROM pg_stat_database d, pg_stat_archiver a WHERE datname = current_database())))::float8
FROM pg_class c JOIN pg_stat_user_tables s ON s.relid = c.oid`

func readLeaves(ctx context.Context, conn *pgx.Conn, url, publication string) (map[uint32]leaf, error) {
	leaves := map[uint32]leaf{}
	var l leaf
	rows, _ := conn.Query(ctx, leavesSQL)
	if _, err := pgx.ForEachRow(rows, []any{&l.OID, &l.Rows, &l.Bytes, &l.Writes}, func() error { leaves[l.OID] = l; return nil }); err != nil {
		return nil, err
	}
	server, err := source.NewServer(url, publication)
	if err != nil {
		return nil, err
	}
	db, err := server.Open(0)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	entries, err := db.List(ctx)
	for _, e := range entries {
		l := leaves[e.OID]
		if l.copied = e.Published && e.Member; !l.copied {
			l.obstacle = db.Reason(e)
		}
		leaves[e.OID] = l
	}
	return leaves, err
}

// Table is one that offloaded statements read.
type Table struct {
	Name string `json:"name"`
	// Pattern names it as --tables takes it.
	Pattern string `json:"pattern"`
	// Copied is set if it is already published for the proxy.
	Copied     bool    `json:"copied"`
	Rows       int64   `json:"rows"`
	Bytes      int64   `json:"bytes"`
	Writes     float64 `json:"rows_written_per_second"`
	Statements int     `json:"statements"`
	// Unlocked is the share of the workload's time that is offloaded with this table and those before it.
	Unlocked float64 `json:"cumulative_time_share"`

	oid uint32
	// worth is its part of the time saved: a statement's saving is split among its tables.
	worth report.Millis
}

func (a *assessor) rankTables(offloaded []*Statement, total report.Millis) []Table {
	byOID := map[uint32]*Table{}
	for _, s := range offloaded {
		for i, oid := range s.relations {
			t := byOID[oid]
			if t == nil {
				t = &Table{Name: s.Tables[i], Pattern: pattern(a.tables[oid].Schema, a.tables[oid].Name), Copied: true, oid: oid}
				for _, part := range a.tables[oid].Leaves {
					l := a.leaves[part.OID]
					t.Rows, t.Bytes, t.Writes, t.Copied = t.Rows+l.Rows, t.Bytes+l.Bytes, t.Writes+l.Writes, t.Copied && l.copied
				}
				byOID[oid] = t
			}
			t.Statements++
			t.worth += (s.Source - s.Estimate) / report.Millis(len(s.relations))
		}
	}
	tables := []Table{}
	for _, t := range byOID {
		tables = append(tables, *t)
	}
	slices.SortFunc(tables, func(a, b Table) int { return cmp.Or(cmp.Compare(b.worth, a.worth), cmp.Compare(a.Name, b.Name)) })
	rank := map[uint32]int{}
	for i, t := range tables {
		rank[t.oid] = i
	}
	for _, s := range offloaded {
		last := slices.MaxFunc(s.relations, func(a, b uint32) int { return rank[a] - rank[b] })
		tables[rank[last]].Unlocked += share(s.Source, total)
	}
	for i := 1; i < len(tables); i++ {
		tables[i].Unlocked += tables[i-1].Unlocked
	}
	return tables
}
