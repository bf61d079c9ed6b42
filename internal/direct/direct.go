// Package direct is a wire.Backend over a connection of our own, for work that has no client.
package direct

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"
	"github.com/jackc/pgx/v5/pgproto3"

	"accelproxy/internal/wire"
)

const (
	connectTimeout = 10 * time.Second
	cancelTimeout  = 2 * time.Second
)

const sessionSQL = `SET search_path = pg_catalog, pg_temp; SET idle_session_timeout = 0;
	SELECT set_config('transaction_timeout', '0', false) WHERE current_setting('transaction_timeout', true) IS NOT NULL`

// Connect opens a UTF-8 connection to the primary, on which the end of a context cancels the statement at the server too.
// Outside ReadOnly its search_path is fixed, so that no user's overload runs in place of what our SQL names.
func Connect(ctx context.Context, url, application string) (*pgx.Conn, error) {
	return connect(ctx, url, application, RequirePrimary)
}

// ConnectAny is Connect for work that a standby can do too.
func ConnectAny(ctx context.Context, url, application string) (*pgx.Conn, error) {
	return connect(ctx, url, application, nil)
}

var errStandby = errors.New("it is a standby. To fix: point the source URL at the primary")

// RequirePrimary is a pgconn.ValidateConnectFunc that passes over the standbys. It runs no SQL.
func RequirePrimary(_ context.Context, conn *pgconn.PgConn) error {
	if conn.ParameterStatus("in_hot_standby") == "on" {
		return errStandby
	}
	return nil
}

func connect(ctx context.Context, url, application string, validate pgconn.ValidateConnectFunc) (*pgx.Conn, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	config.RuntimeParams["application_name"], config.RuntimeParams["client_encoding"] = application, "UTF8"
	if validate != nil {
		config.ValidateConnect = validate
	}
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	config.BuildContextWatcherHandler = func(conn *pgconn.PgConn) ctxwatch.Handler {
		return &pgconn.CancelRequestContextWatcherHandler{Conn: conn, DeadlineDelay: cancelTimeout}
	}
	config.AfterConnect = func(ctx context.Context, conn *pgconn.PgConn) error { return conn.Exec(ctx, sessionSQL).Close() }
	conn, err := pgx.ConnectConfig(ctx, config)
	return conn, LoginError(err)
}

// ReadOnly runs settings and then work in a read-only transaction, and rolls it back. It joins an exported snapshot
// if one is named. Together with Send, which takes one statement, it keeps a user's SQL from changing data.
// The search_path is the login's own there.
func ReadOnly(ctx context.Context, conn *pgx.Conn, snapshot string, settings []wire.Request, work func() error) error {
	begin := "BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY"
	if snapshot != "" {
		begin = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT " + wire.Quote(snapshot)
	}
	// The connection is idle while the accelerator works. The SELECT fixes the transaction as read-only.
	_, err := conn.Exec(ctx, begin+"; SET LOCAL search_path TO DEFAULT; SET LOCAL idle_in_transaction_session_timeout = 0; SELECT")
	if err == nil {
		_, err = Backend(ctx, conn).Exec(settings...)
	}
	if err == nil {
		err = work()
	}
	if _, failed := conn.Exec(ctx, "ROLLBACK"); failed != nil {
		return fmt.Errorf("the connection failed: %w", failed)
	}
	return err
}

// Backend runs requests until ctx ends.
func Backend(ctx context.Context, conn *pgx.Conn) wire.Backend { return backend{ctx, conn} }

type backend struct {
	ctx  context.Context //nolint:containedctx // a Backend lasts for one call
	conn *pgx.Conn
}

func (b backend) Parameter(name string) string { return b.conn.PgConn().ParameterStatus(name) }

func (b backend) Exec(requests ...wire.Request) (batches []wire.Batch, _ error) {
	for len(requests) > 0 {
		if err := b.sendSecrets(requests[0]); err != nil {
			return nil, err
		}
		var pipeline pgconn.Batch
		for first := true; len(requests) > 0 && (first || requests[0].Secrets == nil); first, requests = false, requests[1:] {
			values, types, formats := parameters(requests[0])
			pipeline.ExecParams(requests[0].SQL, values, types, formats, requests[0].Formats)
		}
		results := b.conn.PgConn().ExecBatch(b.ctx, &pipeline)
		for results.NextResult() {
			var batch wire.Batch
			for reader := results.ResultReader(); reader.NextRow(); {
				batch.Append(reader.Values()...)
			}
			batches = append(batches, batch)
		}
		if err := results.Close(); err != nil {
			return nil, err
		}
	}
	return batches, nil
}

func (b backend) sendSecrets(request wire.Request) (failure error) {
	conn := b.conn.PgConn()
	for _, call := range request.SecretCalls(false) {
		conn.Frontend().Send(call)
		if err := conn.Frontend().Flush(); err != nil {
			return err
		}
		for ready := false; !ready; {
			message, err := conn.ReceiveMessage(b.ctx)
			if err != nil {
				_ = conn.Close(b.ctx) // Its next reply would be taken for another's.
				return err
			}
			if refusal, ok := message.(*pgproto3.ErrorResponse); ok && failure == nil {
				failure = pgconn.ErrorResponseToPgError(refusal)
			}
			_, ready = message.(*pgproto3.ReadyForQuery)
		}
	}
	return failure
}

// Send starts a request. The server refuses one that holds several statements.
func Send(ctx context.Context, conn *pgx.Conn, request wire.Request) *pgconn.ResultReader {
	values, types, formats := parameters(request)
	return conn.PgConn().ExecParams(ctx, request.SQL, values, types, formats, request.Formats)
}

func parameters(request wire.Request) (values [][]byte, types []uint32, formats []int16) {
	n := len(request.Params)
	values, types, formats = make([][]byte, n), make([]uint32, n), make([]int16, n)
	for i, p := range request.Params {
		if values[i], types[i] = p.Value, p.OID; p.Binary {
			formats[i] = pgproto3.BinaryFormat
		}
	}
	return values, types, formats
}

// Describe has the server parse a statement, given the parameters' types that are known. The call has the types
// of all parameters, with NULL values, and a result in text.
func Describe(ctx context.Context, conn *pgx.Conn, sql string, known []uint32) (call wire.Call, err error) {
	described, err := conn.PgConn().Prepare(ctx, "", sql, known)
	if err != nil {
		return call, err
	}
	for _, oid := range described.ParamOIDs {
		call.Params = append(call.Params, wire.Param{OID: oid})
	}
	for _, f := range described.Fields {
		call.Fields = append(call.Fields, pgproto3.FieldDescription{Name: []byte(f.Name), DataTypeOID: f.DataTypeOID, TypeModifier: f.TypeModifier})
	}
	return call, nil
}
