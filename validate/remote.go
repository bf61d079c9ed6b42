package validate

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"accelproxy/control/history"
	"accelproxy/eligibility"
	"accelproxy/internal/direct"
	"accelproxy/internal/replica"
	"accelproxy/internal/sqltext/sqlfiles"
	"accelproxy/internal/wire"
)

// Remote validates statements, and if asked the tables, through a proxy's port and with its own role's rights.
// The proxy then records the run, and deals with what failed.
func Remote(ctx context.Context, url string, statements []sqlfiles.Statement, tables bool) (Report, error) {
	conn, err := direct.ConnectAny(ctx, url, history.ValidateApplication)
	if err != nil {
		return Report{}, fmt.Errorf("reach the proxy (--url): %w", err)
	}
	defer conn.Close(context.Background())
	r, w := remote{conn}, work{statements: statements}
	if err := r.greet(ctx); err != nil {
		return Report{}, err
	}
	if tables {
		if w.tables, w.nodes, err = r.tables(ctx); err != nil {
			return Report{}, fmt.Errorf("list the tables: %w", err)
		}
	}
	run := newRun(manualRun)
	if run.Items, err = (session{conn: conn, engines: r}).run(ctx, w); err != nil {
		return Report{}, fmt.Errorf("the validation did not finish: %w", err)
	}
	failed := r.record(ctx, &run)
	days, err := r.days(ctx)
	report := newReport(run, days)
	report.Database = cmp.Or(conn.Config().Database, conn.Config().User)
	if err = errors.Join(failed, err); err != nil {
		report.Warning = "The proxy's history may lack this run: " + err.Error()
	}
	return report, nil
}

// remote reaches both sides through a gate. Its own SQL is qualified: the session's search_path is for the files' queries.
type remote struct{ conn *pgx.Conn }

func (r remote) greet(ctx context.Context) error {
	err := r.release(ctx)
	switch refusal, ok := errors.AsType[*pgconn.PgError](err); {
	case ok && refusal.Code == syntaxError:
		return errors.New("no accelproxy answered: --url must name the proxy's port, and the database of its --source")
	case ok:
		return errors.New(strings.TrimSpace(refusal.Message + "\n" + refusal.Hint))
	case err != nil:
		return err
	}
	_, err = r.conn.Exec(ctx, "SET accel.mode = 'none'")
	return err
}

func (r remote) tables(ctx context.Context) (tables []replica.TableStatus, nodes []string, err error) {
	rows, _ := r.conn.Query(ctx, `SELECT t.relid, n.nspname, c.relname, t.state, coalesce(t.reason, ''), t.placement FROM accel.tables t
		JOIN pg_catalog.pg_class c ON c.oid OPERATOR(pg_catalog.=) t.relid
		JOIN pg_catalog.pg_namespace n ON n.oid OPERATOR(pg_catalog.=) c.relnamespace ORDER BY 2, 3`)
	tables, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (t replica.TableStatus, err error) {
		var place string
		if err = row.Scan(&t.OID, &t.Schema, &t.Name, &t.State, &t.Reason, &place); place == replica.BothPlaces {
			t.Distribution = &replica.Distribution{Replicated: true, State: replica.Ready}
		}
		return t, err
	})
	if err != nil {
		return nil, nil, err
	}
	rows, _ = r.conn.Query(ctx, "SELECT name FROM accel.nodes WHERE reachable")
	nodes, err = pgx.CollectRows(rows, pgx.RowTo[string])
	return tables, nodes, err
}

func (r remote) days(ctx context.Context) (days []Day, err error) {
	rows, _ := r.conn.Query(ctx, `SELECT pg_catalog.to_char(at, 'YYYY-MM-DD'), grade, pg_catalog.count(*) FROM accel.validations
		WHERE kind OPERATOR(pg_catalog.<>) 'run' GROUP BY 1, 2 ORDER BY 1 DESC`)
	var date string
	var grade Grade
	var count int
	_, err = pgx.ForEachRow(rows, []any{&date, &grade, &count}, func() error {
		if days == nil || days[len(days)-1].Date != date {
			days = append(days, Day{Date: date})
		}
		days[len(days)-1].add(grade, count)
		return nil
	})
	return days, err
}

func (r remote) send(ctx context.Context, verb string, query wire.Request, add func([][]byte)) error {
	query.SQL = verb + query.SQL
	err := read(direct.Send(ctx, r.conn, query), add)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == codeRefused {
		return &eligibility.Refusal{Reason: eligibility.Reason(refusal.Message), Detail: refusal.Detail}
	}
	return err
}

func (r remote) pin(ctx context.Context, query wire.Request) (p pin, err error) {
	var text []byte
	if err = r.send(ctx, pinSQL, query, func(row [][]byte) { text = append(text, row[0]...) }); err == nil {
		err = json.Unmarshal(text, &p)
	}
	return p, err
}

func (r remote) release(ctx context.Context) error {
	return r.send(ctx, releaseSQL, wire.Request{}, func([][]byte) {})
}

func (r remote) readCopy(ctx context.Context, query wire.Request, _ wire.Call, add func([][]byte)) error {
	return r.send(ctx, copySQL, query, add)
}

func (r remote) readSource(ctx context.Context, query wire.Request, add func([][]byte)) error {
	return r.send(ctx, sourceSQL, query, add)
}
