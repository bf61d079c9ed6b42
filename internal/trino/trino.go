// Package trino runs queries on a Trino cluster, and tells a query's faults from the cluster's.
package trino

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	driver "github.com/trinodb/trino-go-client/trino"

	"accelproxy/internal/replica"
)

const (
	// source and a query's priority, as a tag, select its resource group.
	source = "accelproxy"
	// retryFor is short, since the source can answer instead.
	retryFor = time.Second
)

// session makes Trino join large tables where their buckets lie, and fail where it has no worker.
var session = map[string]string{"join_max_broadcast_table_size": "10MB", "required_workers_max_wait_time": "2s"}

// Config says how to reach the coordinator.
type Config struct {
	// URL is http[s]://USER@HOST:PORT/CATALOG.
	URL          string
	Password, CA string
}

// Client is safe for concurrent use.
type Client struct {
	// Address is the coordinator's, and Catalog is the name of its Iceberg catalog.
	Address, Catalog string

	db *sql.DB
}

// Open does not connect.
func Open(config Config) (*Client, error) {
	server, err := url.Parse(config.URL)
	if err != nil || server.Host == "" || server.Scheme != "http" && server.Scheme != "https" || strings.Trim(server.Path, "/") == "" {
		return nil, errors.New("--trino must be a URL that ends in the name of Trino's Iceberg catalog, such as https://accelproxy@trino:8443/iceberg")
	}
	c := &Client{Address: server.Host, Catalog: strings.Trim(server.Path, "/")}
	if server.Path = ""; server.User == nil {
		server.User = url.User(source)
	}
	if config.Password != "" {
		server.User = url.UserPassword(server.User.Username(), config.Password)
	}
	if _, given := server.User.Password(); server.Scheme == "http" && (given || config.CA != "") {
		return nil, errors.New("--trino must start with https:// to go with a password or --trino-ca")
	}
	connector, err := driver.NewConnector(&driver.Config{ServerURI: server.String(), Source: source, Catalog: c.Catalog, TimeZone: "UTC",
		SessionProperties: session, SSLCertPath: config.CA, RequestRetryTimeout: new(retryFor)})
	if err != nil {
		return nil, fmt.Errorf("--trino: %w", err)
	}
	c.db = sql.OpenDB(connector)
	return c, nil
}

// Close ends the connections.
func (c *Client) Close() { _ = c.db.Close() }

// Query passes add each row as texts, with nil for NULL. Ending ctx cancels the query in Trino. A *replica.Refusal says
// that the query is at fault.
func (c *Client) Query(ctx context.Context, query string, priority replica.Priority, add func(row [][]byte) error) error {
	ctx, watch := newWatchdog(ctx)
	defer watch.stop()
	rows, err := c.db.QueryContext(ctx, query, sql.Named("X-Trino-Client-Tags", strings.ToLower(priority.String())),
		sql.Named("X-Trino-Progress-Callback", driver.ProgressUpdater(watch)), sql.Named("X-Trino-Progress-Callback-Period", progressEvery))
	if err != nil {
		return c.explain(ctx, err)
	}
	defer rows.Close()
	names, _ := rows.Columns() // It fails only if Next will.
	row, cells := make([][]byte, len(names)), make([]any, len(names))
	for i := range cells {
		cells[i] = cell{&row[i]}
	}
	for rows.Next() {
		if err := rows.Scan(cells...); err != nil {
			return c.explain(ctx, err)
		}
		if err := watch.without(func() error { return add(row) }); err != nil {
			return err
		}
	}
	return c.explain(ctx, rows.Err())
}

// cell scans a value as text.
type cell struct{ text *[]byte }

func (c cell) Scan(value any) error {
	switch v := value.(type) {
	case nil:
		*c.text = nil
	case string:
		*c.text = append([]byte{}, v...)
	case int64:
		*c.text = strconv.AppendInt(nil, v, 10)
	case float64:
		*c.text = []byte(strings.TrimPrefix(strconv.FormatFloat(v, 'g', -1, 64), "+"))
	default:
		*c.text = fmt.Append(nil, v)
	}
	return nil
}

var (
	// ofValues are the errors that PostgreSQL may raise too.
	ofValues = []string{"DIVISION_BY_ZERO", "NUMERIC_VALUE_OUT_OF_RANGE", "INVALID_CAST_ARGUMENT", "INVALID_FUNCTION_ARGUMENT", "SUBQUERY_MULTIPLE_ROWS", "GENERIC_USER_ERROR"}
	ofSize   = []string{"NOT_SUPPORTED", "QUERY_TEXT_TOO_LARGE", "QUERY_HAS_TOO_MANY_STAGES", "TOO_MANY_ARGUMENTS", "COMPILER_ERROR", "OPTIMIZER_TIMEOUT", "PAGE_TOO_LARGE"}
)

func (c *Client) explain(ctx context.Context, err error) error {
	failure, _ := errors.AsType[*driver.ErrTrino](err)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case failure == nil:
	case slices.Contains(ofValues, failure.ErrorName):
		return &replica.Refusal{Cause: replica.DataError, Detail: failure.ErrorName}
	case slices.Contains(ofSize, failure.ErrorName), failure.ErrorType == "INSUFFICIENT_RESOURCES":
		return &replica.Refusal{Cause: replica.TooLarge, Detail: "Trino refused it with " + failure.ErrorName}
	default:
		err = fmt.Errorf("%s: %s", failure.ErrorName, failure.Message)
	}
	return fmt.Errorf("the Trino at %s: %w", c.Address, err)
}

// Value runs a query of one value.
func (c *Client) Value(ctx context.Context, query string) (value string, err error) {
	err = c.Query(ctx, query, replica.Critical, func(row [][]byte) error {
		value = string(row[0])
		return nil
	})
	return value, err
}

// Workers counts the servers that take work. It fails while Trino still counts on one that is dead, since each is asked
// for its tasks.
func (c *Client) Workers(ctx context.Context) (int, error) {
	count, err := c.Value(ctx, `SELECT count(DISTINCT node_id) FROM system.runtime.tasks
		WHERE node_id IN (SELECT node_id FROM system.runtime.nodes WHERE state = 'active' AND NOT coordinator)`)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(count)
}
