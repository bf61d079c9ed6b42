// Package admin is the command line's side of package control: it sends a running proxy the SQL that a DBA
// would type, and prints the answer.
package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jedib0t/go-pretty/v6/table"

	"accelproxy/cmd/accelproxy/internal/localsocket"
	"accelproxy/internal/replica"
	"accelproxy/internal/report"
)

// Client talks to one proxy.
type Client struct {
	URL  string
	JSON bool
	Out  io.Writer
}

// Call calls a procedure, and prints its lines.
func (c Client) Call(ctx context.Context, procedure string, args ...string) error {
	places := make([]string, len(args))
	for i := range args {
		places[i] = "$" + strconv.Itoa(i+1)
	}
	result, err := c.run(ctx, fmt.Sprintf("CALL accel.%s(%s)", procedure, strings.Join(places, ", ")), args)
	lines := []string{}
	if action := replica.Action(procedure); err != nil && (action == localsocket.StopAcceleration || action == localsocket.StartAcceleration) {
		lines, err = withoutSource(ctx, err, action)
	} else if err == nil {
		for _, row := range result.Rows {
			lines = append(lines, string(row[0]))
		}
	}
	if err != nil {
		return err
	}
	if c.JSON {
		return json.NewEncoder(c.Out).Encode(lines)
	}
	if len(lines) == 0 {
		lines = append(lines, "no table was changed")
	}
	for _, line := range lines {
		fmt.Fprintln(c.Out, report.Printable(line))
	}
	return nil
}

// Listing is a query over the views.
type Listing struct {
	// Columns are those printed as text; JSON has all of them. From is the rest of the query.
	Columns, From string
	// Record prints each column on its own line.
	Record bool
}

// List prints a listing.
func (c Client) List(ctx context.Context, listing Listing) error {
	sql := fmt.Sprintf("SELECT %s FROM %s", listing.Columns, listing.From)
	if c.JSON {
		sql = fmt.Sprintf("SELECT coalesce(json_agg(v), '[]') FROM (SELECT * FROM %s) v", listing.From)
	}
	result, err := c.run(ctx, sql, nil)
	if err != nil {
		return err
	}
	if c.JSON {
		_, err = fmt.Fprintf(c.Out, "%s\n", result.Rows[0][0])
		return err
	}
	out := report.Table(c.Out)
	var header table.Row
	for _, field := range result.FieldDescriptions {
		header = append(header, field.Name)
	}
	if !listing.Record {
		out.AppendHeader(header)
	}
	for _, values := range result.Rows {
		var row table.Row
		for i, value := range values {
			if row = append(row, report.Printable(string(value))); listing.Record && value != nil {
				out.AppendRow(table.Row{header[i], row[i]})
			}
		}
		if !listing.Record {
			out.AppendRow(row)
		}
	}
	out.Render()
	return nil
}

func (c Client) run(ctx context.Context, sql string, args []string) (*pgconn.Result, error) {
	conn, err := connect(ctx, c.URL)
	if err != nil {
		return nil, fmt.Errorf("reach the proxy (--url): %w", err)
	}
	defer conn.Close(ctx)
	var params [][]byte
	for _, arg := range args {
		params = append(params, []byte(arg))
	}
	result := conn.ExecParams(ctx, sql, params, nil, nil, nil).Read()
	const undefinedTable, undefinedSchema = "42P01", "3F000"
	switch refusal, ok := errors.AsType[*pgconn.PgError](result.Err); {
	case ok && (refusal.Code == undefinedTable || refusal.Code == undefinedSchema):
		return nil, errors.New("no accelproxy answered: --url must name the proxy's port, and an accelerated database")
	case ok:
		return nil, errors.New(strings.TrimSpace(refusal.Message + "\n" + refusal.Hint))
	}
	return result, result.Err
}
