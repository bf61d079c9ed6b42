package demo

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jedib0t/go-pretty/v6/table"
	"github.com/jedib0t/go-pretty/v6/text"

	"accelproxy/internal/report"
)

var queries = []struct{ name, sql string }{
	{"Revenue and average price", `SELECT count(*), sum(quantity * price), avg(price) FROM order_lines`},
	{"Revenue by month", `SELECT to_char(date_trunc('month', placed_at), 'YYYY Mon') AS month, sum(quantity * price) AS revenue
FROM orders JOIN order_lines ON order_id = id GROUP BY date_trunc('month', placed_at) ORDER BY date_trunc('month', placed_at)`},
	{"Country by category", `SELECT country, category, sum(quantity * price) AS revenue, avg(quantity) AS quantity
FROM order_lines l JOIN orders o ON o.id = l.order_id JOIN customers c ON c.id = o.customer_id JOIN products p ON p.id = l.product_id
GROUP BY country, category ORDER BY country, category`},
	{"Ten best customers", `SELECT c.name, sum(quantity * price) AS spent
FROM customers c JOIN orders o ON o.customer_id = c.id JOIN order_lines l ON l.order_id = o.id GROUP BY c.id, c.name ORDER BY spent DESC, c.id LIMIT 10`},
	{"Buyers by channel", `SELECT channel, count(DISTINCT customer_id) AS buyers, count(*) AS orders FROM orders GROUP BY channel ORDER BY channel`},
	{"One order, by its key", `SELECT * FROM orders WHERE id = 42`},
}

func (t tour) compare(ctx context.Context, proxy *pgconn.PgConn) error {
	source, err := pgconn.Connect(ctx, t.source)
	if err != nil {
		return err
	}
	defer source.Close(ctx)
	fmt.Fprintf(t.out, "\nTiming each query on both sides, with default settings. %d orders a second are being\n"+
		"written; they wait during each pair of runs, so that the bytes can be compared.\n\n", writeRate)
	results := report.Table(t.out)
	results.AppendHeader(table.Row{"Query", "PostgreSQL", "accelproxy", "Speed-up", "Bytes", "Route"})
	results.SetColumnConfigs([]table.ColumnConfig{{Number: 2, Align: text.AlignRight}, {Number: 3, Align: text.AlignRight}, {Number: 4, Align: text.AlignRight}})
	var differs error
	for _, query := range queries {
		time.Sleep(5 * time.Second / writeRate) // so that each read has new commits to see
		t.writer.Lock()
		got, fast := timed(ctx, proxy, query.sql)
		want, slow := timed(ctx, source, query.sql)
		t.writer.Unlock()
		route, _ := timed(ctx, proxy, "SHOW accel.last_route")
		if err := errors.Join(got.Err, want.Err, route.Err); err != nil {
			return fmt.Errorf("%s: %w", query.name, err)
		}
		verdict, engine, gain := "same", string(route.Rows[0][0]), ""
		if !reflect.DeepEqual(got, want) {
			verdict, differs = "DIFFER", errors.New("an answer differed from PostgreSQL's, which is a bug")
		}
		if engine == "accelerator" {
			gain = fmt.Sprintf("%.1fx", slow.Seconds()/fast.Seconds())
		} else {
			engine = "source"
		}
		results.AppendRow(table.Row{query.name, milliseconds(slow), milliseconds(fast), gain, verdict, engine})
	}
	results.Render()
	return differs
}

func timed(ctx context.Context, conn *pgconn.PgConn, sql string) (*pgconn.Result, time.Duration) {
	began := time.Now()
	result := conn.ExecParams(ctx, sql, nil, nil, nil, nil).Read()
	return result, time.Since(began)
}

func milliseconds(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }
