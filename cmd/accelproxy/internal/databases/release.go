package databases

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	pg "github.com/pganalyze/pg_query_go/v6"

	"accelproxy/frontend"
	"accelproxy/incremental/source"
	"accelproxy/internal/sqltext"
	"accelproxy/internal/wire"
)

const (
	// releaseForDrop is long enough for the statement to take its lock, which then keeps the database released.
	releaseForDrop = 3 * time.Second
	// longestStatement is far more than a statement about a database needs. A longer one is not worth a parse.
	longestStatement = 16 << 10
)

// Release closes our connections to a database for a time, and returns when its slot is free.
func (s *Set) Release(ctx context.Context, name string, duration time.Duration) error {
	if name == s.config.Home {
		return s.homeInUse()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.registry.find(func(e entry) bool { return e.Name == name && e.Wanted })
	if e == nil {
		return wire.Errorf(undefinedDatabase, "no accelerated database is named %q", name)
	}
	oid := e.OID
	s.releasedUntil[oid] = time.Now().Add(duration + sourceTimeout)
	defer func() { s.releasedUntil[oid] = time.Now().Add(duration) }()
	if err := s.refresh(ctx); err != nil {
		return err
	}
	return s.withConn(ctx, func(ctx context.Context, conn *pgx.Conn) (err error) {
		for active := true; active && err == nil; time.Sleep(10 * time.Millisecond) {
			err = conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_replication_slots WHERE datoid = $1 AND active
				AND starts_with(slot_name, 'accelproxy'))`, oid).Scan(&active)
		}
		return err
	})
}

func (s *Set) homeInUse() error {
	refusal := wire.Errorf(source.InUse, "database %q is in use by accelproxy, because --source names it", s.config.Home)
	refusal.Hint = "To release it, name another database in --source, such as postgres, list this one in --databases, and send accelproxy SIGUSR2."
	return refusal
}

// Inspect follows the statements that need a database to have no other session. PostgreSQL waits for those to leave,
// which gives Run the time to notice, except that DROP DATABASE fails at once over a slot that is in use.
func (s *Set) Inspect(client frontend.Client, sql []byte) frontend.Statement {
	verb, rest := sqltext.FirstKeyword(sql)
	if len(sql) > longestStatement || !sqltext.Is(verb, "drop") && !sqltext.Is(verb, "alter") && !sqltext.Is(verb, "create") {
		return nil
	}
	if object, _ := sqltext.FirstKeyword(rest); !sqltext.Is(object, "database") {
		return nil
	}
	node := sqltext.ParseOne(string(sql))
	name := node.GetDropdbStmt().GetDbname() + node.GetRenameStmt().GetSubname()
	options := node.GetCreatedbStmt().GetOptions()
	if at := slices.IndexFunc(options, func(o *pg.Node) bool { return o.GetDefElem().GetDefname() == "template" }); at >= 0 {
		name = options[at].GetDefElem().GetArg().GetString_().GetSval()
	}
	if name == "" || name != s.config.Home && node.GetDropdbStmt() == nil {
		return nil
	}
	return &exclusive{s, client.User, name}
}

// exclusive is a frontend.Statement that the source always runs, once we are out of its way.
type exclusive struct {
	set            *Set
	role, database string
}

func (*exclusive) SourceSQL() string     { return "" }
func (*exclusive) Intercept() bool       { return true }
func (*exclusive) Declined(string) error { return nil }
func (*exclusive) Relayed(time.Duration) {}

// Run leaves the client's backend alone: these statements must be the first of their transaction.
func (x *exclusive) Run(ctx context.Context, _ wire.Backend, _ wire.Call) (frontend.Result, error) {
	if x.database == x.set.config.Home {
		return frontend.Result{}, x.set.homeInUse()
	}
	if x.set.mayDrop(ctx, x.role, x.database) {
		_ = x.set.Release(ctx, x.database, releaseForDrop) // If it fails, PostgreSQL's own error says what is in the way.
	}
	return frontend.UseSource, nil
}

// mayDrop keeps a role that could not drop a database from interrupting its acceleration.
func (s *Set) mayDrop(ctx context.Context, role, database string) (may bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped || !slices.ContainsFunc(s.applied, func(d Database) bool { return d.Name == database }) {
		return false
	}
	_ = s.withConn(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `SELECT pg_has_role($1::name, datdba, 'MEMBER') FROM pg_database WHERE datname = $2`, role, database).Scan(&may)
	})
	return may
}
