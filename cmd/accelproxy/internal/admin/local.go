package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jedib0t/go-pretty/v6/table"

	"accelproxy/cmd/accelproxy/internal/localsocket"
	"accelproxy/internal/direct"
	"accelproxy/internal/replica"
	"accelproxy/internal/report"
)

const localTimeout = 10 * time.Second

// sourceUnavailable is a login that a proxy could not serve, because its source is full, or is not taking connections.
type sourceUnavailable struct {
	error
	database string
	// proxy is its address, if it runs on this machine.
	proxy *net.TCPAddr
}

func connect(ctx context.Context, url string) (*pgconn.PgConn, error) {
	config, err := pgconn.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	config.RuntimeParams["search_path"] = "pg_catalog, pg_temp" // Other roles may own what is on a DBA's.
	var local *net.TCPAddr
	dial := config.DialFunc
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err == nil {
			local = nil
			if to, ok := conn.RemoteAddr().(*net.TCPAddr); ok && (to.IP.IsLoopback() || to.IP.Equal(conn.LocalAddr().(*net.TCPAddr).IP)) {
				local = to
			}
		}
		return conn, err
	}
	conn, err := pgconn.ConnectConfig(ctx, config)
	err = direct.LoginError(err)
	// The classes are connection exception, insufficient resources and operator intervention.
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && slices.Contains([]string{"08", "53", "57"}, fmt.Sprintf("%.2s", refusal.Code)) {
		return nil, &sourceUnavailable{err, cmp.Or(config.Database, config.User), local}
	}
	return conn, err
}

// withoutSource asks the proxy by its local socket, if cause is a login that only the source stood in the way of.
func withoutSource(ctx context.Context, cause error, action replica.Action) ([]string, error) {
	unavailable, ok := errors.AsType[*sourceUnavailable](cause)
	if !ok {
		return nil, cause
	}
	ctx, cancel := context.WithTimeout(ctx, localTimeout)
	defer cancel()
	if to := unavailable.proxy; to != nil {
		for _, ip := range []net.IP{to.IP, net.IPv6unspecified, net.IPv4zero} {
			client, err := localsocket.Dial(localsocket.Name(&net.TCPAddr{IP: ip, Port: to.Port}), true)
			if err != nil {
				return nil, err
			}
			defer client.Close()
			if _, err := client.Ping(ctx); err == nil {
				return client.Database(unavailable.database).Control(ctx, replica.Command{Action: action})
			}
		}
	}
	return nil, fmt.Errorf("%w\nThis command needs no connection to the source if you run it on the proxy's machine, as root or as the proxy's account", cause)
}

const statusColumns = "state, problem, lag, retained_wal, tables, tables_ready, queued, running, applied_rows, accelerated_queries, time_saved"

// Status prints accel.status.
func (c Client) Status(ctx context.Context) error {
	err := c.List(ctx, Listing{Record: true, From: "accel.status",
		Columns: strings.Replace(statusColumns, "retained_wal", "pg_size_pretty(retained_wal) AS retained_wal", 1)})
	if err == nil {
		return nil
	}
	lines, err := withoutSource(ctx, err, localsocket.Status)
	if err != nil {
		return err
	}
	text := strings.Join(lines, "")
	if c.JSON {
		_, err = fmt.Fprintln(c.Out, text)
		return err
	}
	var rows [1]map[string]json.RawMessage
	if err := json.Unmarshal([]byte(text), &rows); err != nil {
		return err
	}
	out := report.Table(c.Out)
	for column := range strings.SplitSeq(statusColumns, ", ") {
		raw := rows[0][column]
		value := string(raw)
		if value == "" || value == "null" {
			continue
		}
		_ = json.Unmarshal(raw, &value) // A number stays as it is.
		if bytes, err := strconv.ParseUint(value, 10, 64); column == "retained_wal" && err == nil {
			value = humanize.IBytes(bytes)
		}
		out.AppendRow(table.Row{column, report.Printable(value)})
	}
	out.Render()
	return nil
}
