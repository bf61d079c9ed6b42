package console

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"accelproxy/control/history"
	"accelproxy/control/monitor"
	"accelproxy/internal/replica"
	"accelproxy/priority"
	"accelproxy/validate"
)

const (
	markup = `<img src=x onerror="document.title='broken'">`
	report = `WITH monthly AS (SELECT c.region, date_trunc('month', o.placed_at) AS month, sum(o.total) AS revenue, count(DISTINCT o.customer_id) AS buyers
		FROM orders o LEFT JOIN customers c USING (customer_id) WHERE o.placed_at BETWEEN '2024-01-01' AND now() AND o.status IN ('paid', 'sent') GROUP BY 1, 2)
		SELECT region, month, revenue, rank() OVER (PARTITION BY month ORDER BY revenue DESC) FROM monthly ORDER BY month, revenue DESC`
	reportShape, longShape = 0xabc, 0xdef
)

var longStatement = "SELECT " + strings.Repeat("a_column_with_a_long_name, ", 4000) + "the_last_column FROM events"

// fixedCopy is changed only between samples.
type fixedCopy struct {
	status replica.Status
	err    error
}

func (f *fixedCopy) Status(context.Context) (replica.Status, error) { return f.status, f.err }

func (f *fixedCopy) Control(context.Context, replica.Command) ([]string, error) {
	text, err := json.Marshal([]replica.ColumnStatus{{Name: "id", Type: "bigint", Key: true, Storage: "BIGINT"},
		{Name: markup, Type: "numeric(12,2)", Storage: "DECIMAL(12,2)"}, {Name: "card", Type: "text", Obstacle: "it is excluded by --exclude-columns"}})
	return []string{string(text)}, err
}

func database(name string, copy *fixedCopy, runs ...validate.Run) Database {
	h := history.New()
	m := monitor.New(copy, h)
	m.Sample(context.Background(), time.Now().Add(-50*time.Minute))
	return Database{Name: name, Source: "db.example:5432", Monitor: m, History: h, Validations: func() []validate.Run { return runs }}
}

func consoleOf(databases ...Database) Config {
	return Config{Version: "test", Token: token, Databases: func() []Database { return databases },
		Metrics: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}), Ready: func() error { return nil }}
}

func configOf(copy *fixedCopy) Config {
	cfg := consoleOf(database("shop", copy))
	cfg.Ready = func() error { return copy.err }
	return cfg
}

func manyTables() *fixedCopy {
	reload := &replica.Reload{At: time.Now().Add(-time.Hour), Cause: "its rows may have changed outside the stream"}
	copy := &fixedCopy{status: replica.Status{RetainedWAL: 48 << 20, Queued: [4]int{5, 1}, Running: [4]int{1, 0, 0, 1},
		Tables: []replica.TableStatus{
			{OID: 1, Schema: "public", Name: "orders", State: replica.Ready, Rows: 15e6, Bytes: 4e8, Lag: 30 * time.Millisecond, Keys: "placed_at", Ordered: 0.97,
				Reload: reload, Placement: []replica.Placement{{Node: "east", State: replica.Ready, Lag: 3e7}, {Node: "west", State: replica.Loading}}},
			{OID: 2, Schema: "public", Name: "order_lines", State: replica.Loading, Progress: 0.42, Reason: "copying its rows"},
			{OID: 3, Schema: "public", Name: markup, State: replica.Unsupported, Reason: "it has no usable replica identity; add a primary key"},
		},
		Cluster: &replica.ClusterStatus{Address: "trino.example:8443", Warehouse: "s3://lake/shop", Workers: 12, Served: 360},
		Nodes: []replica.NodeStatus{{Name: "east", Address: "east.example:7432", Ready: 1998, Queries: 8, Pins: 4711, Lag: 3e7},
			{Name: "west", Address: "west.example:7432", Ready: 1997, Pins: 815, Lag: 2e8}},
		Expressions: []replica.ExpressionStatus{{ExpressionKey: replica.ExpressionKey{Table: 1, ID: "c0ffee"}, TableName: "public.orders",
			Written: "payload ->> 'secret'", State: replica.SummaryReady, Computed: 15e6, Uses: 40}},
		Summaries: []replica.SummaryStatus{
			{Definition: replica.Definition{Name: "revenue_by_day", Written: "SELECT placed_at::date, sum(total) FROM orders GROUP BY 1"},
				State: replica.SummaryReady, Groups: 730, Uses: 1200, LastUsed: time.Now(), Upkeep: 4 * time.Second},
			{Definition: replica.Definition{Name: "auto_3f9a", SQL: "SELECT count(*) FROM public.orders WHERE note = 'secret'"}, State: replica.SummaryBuilding}},
	}}
	for oid := uint32(4); oid <= 2000; oid++ {
		copy.status.Tables = append(copy.status.Tables, replica.TableStatus{OID: oid, Schema: fmt.Sprint("tenant_", oid%40),
			Name: fmt.Sprintf("events_%04d", oid), State: replica.Ready, Rows: int64(oid * 977), Bytes: int64(oid) * 21000})
	}
	copy.status.Tables[1999].Distribution = &replica.Distribution{Key: "tenant_id", Skew: 1.25, Files: 64, State: replica.Ready}
	return copy
}

func someRuns() (runs []validate.Run) {
	side := &validate.Side{Time: 12, Rows: 15e6}
	fine := validate.Item{Kind: "table", Name: "public.orders", Grade: validate.OK, Source: side, Accelerator: side, Tables: []uint32{1}}
	for i := range 20 {
		runs = append(runs, validate.Run{Kind: "manual", At: time.Now().Add(-time.Duration(i) * time.Minute), Items: []validate.Item{fine}})
	}
	wrong := fine
	wrong.Grade, wrong.Reason, wrong.Action = validate.ProbablyNotOK, "differing rows: 1", "the table is being reloaded"
	wrong.Differences = []string{"id=4711: differs in " + markup}
	return append(runs, validate.Run{Kind: "nightly", At: time.Now().Add(-9 * time.Hour), Items: []validate.Item{fine}, Problem: "the connection failed"},
		validate.Run{Kind: "nightly", At: time.Now().Add(-33 * time.Hour), Items: []validate.Item{fine, wrong}})
}

// busy has 2,000 tables on two nodes, and 50 minutes of work, in which the accelerator was once down.
func busy(t *testing.T) (Database, *fixedCopy) {
	copy := manyTables()
	db := database("shop", copy, someRuns()...)
	for i := range 300 {
		at := time.Now().Add(time.Duration(i-299) * 10 * time.Second)
		copy.status.Lag, copy.err = time.Duration(20+i*7%40)*time.Millisecond, nil
		if copy.status.AppliedRows += int64(4000 + i*37%1500); i > 100 && i < 125 {
			copy.err = fmt.Errorf("the node is restarting")
		}
		e := history.Execution{Shape: reportShape, SQL: report, Role: []string{"analyst", "dashboard"}[i%2], Accelerated: copy.err == nil, Tables: []uint32{1, 2},
			Elapsed: time.Duration(70+i%23) * time.Millisecond, Stages: history.Stages{2e6, 3e5, 11e6, 1e6, 55e6, 9e6, 2e6}, Summaries: []string{"revenue_by_day"},
			Expressions: []string{"payload ->> $1"}}
		if !e.Accelerated {
			e.Elapsed, e.Stages, e.Reason, e.Advice = 900*time.Millisecond, history.Stages{2e6}, "no_accelerator", "Check accel.status: no accelerator answered."
		}
		db.History.RecordAt(e, at)
		db.History.RecordAt(history.Execution{Shape: uint64(i % 70), Role: "app", Accelerated: i%70 > 5, Elapsed: time.Duration(1+i%70) * 9e6, Estimate: time.Second,
			SQL:    fmt.Sprintf(`SELECT channel, sum(total) AS "<b>%d</b>" FROM orders JOIN visits USING (customer_id) WHERE note = 'secret' GROUP BY 1`, i%70),
			Reason: "table_not_accelerated", Detail: "public.visits is unsupported: it has no usable replica identity", Advice: "Mend what the reason names."}, at)
		db.Monitor.Sample(t.Context(), at)
	}
	db.History.Record(history.Execution{Shape: reportShape, Role: "analyst", Reason: "mode_none", Advice: "Set accel.mode to another value.",
		Outcome: history.TimedOut, Elapsed: 2 * time.Second})
	db.History.Record(history.Execution{Shape: longShape, SQL: longStatement, Role: markup, Reason: "too_complex", Advice: "Split the query.", Elapsed: time.Second})
	_, done := db.History.Start(t.Context(), history.Running{PID: 4242, Role: "analyst", SQL: report, Priority: priority.Critical})
	t.Cleanup(done)
	return db, copy
}
