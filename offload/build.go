package offload

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"accelproxy/control/history"
	"accelproxy/eligibility"
	"accelproxy/eligibility/treecache"
	"accelproxy/frontend"
	"accelproxy/internal/budget"
	"accelproxy/internal/wire"
	"accelproxy/offload/ducksql"
	"accelproxy/offload/model"
)

// mostStored bounds the result of a model build, which goes to PostgreSQL in one statement.
const mostStored = 64 << 20

// storedCopies counts the arrays with their room to grow, the message, and the socket's buffer.
const storedCopies = 4

var (
	errOpenPipeline = eligibility.Refuse(eligibility.Transaction, "it writes, and the rest of its pipeline has not arrived")
	errNoMemory     = eligibility.Refuse(eligibility.TooComplex, "a result that does not fit in the proxy's memory")
)

// split narrows the execution of a model build to its query.
func (x *execution) split() (err error) {
	if !x.shape.MayStore && !x.stores {
		return nil
	}
	if x.build, err = model.Split(x.sql); x.build != nil || err != nil {
		x.stores = true
	}
	if x.build != nil && err == nil {
		x.sql = x.build.Select
		x.key = treecache.KeyOf(x.session.client.User, x.sql, x.call.Params, x.source)
	}
	return err
}

// storedColumn is a column of the query, as the statement around it must see it.
type storedColumn struct {
	name, typ, collation string
	domain               bool
}

// store is the sink of a model build. PostgreSQL runs the client's statement over the rows that the accelerator
// gave, so types, defaults, triggers, ON CONFLICT, RETURNING and errors are its own.
func (x *execution) store(ctx context.Context, backend wire.Backend) (frontend.Rows, error) {
	writer, ok := backend.(wire.Writer)
	if !ok || !writer.CanWrite() {
		return nil, errOpenPipeline
	}
	returning := x.call.Fields
	columns, err := x.describeStored(writer)
	if err != nil {
		return nil, err
	}
	result, err := x.run(ctx)
	if err != nil {
		return nil, err
	}
	defer result.Close()
	var claim budget.Memory
	defer claim.Release()
	request, err := x.storeRequest(ctx, result, columns, &claim)
	if err != nil {
		return nil, err
	}
	for _, field := range returning {
		request.Formats = append(request.Formats, field.Format)
	}
	endStage := x.stage(ctx, history.Send)
	returned, tag, err := writer.Write(request)
	endStage()
	// An error with a position is about our text, and came before any effect.
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok && failure.Position == 0 {
		err = final{failure}
	}
	if err != nil {
		return nil, err
	}
	recorded{result}.Close()
	return frontend.RowsOf(returned, tag), nil
}

// describeStored asks for what a RowDescription leaves out, domains and collations, and has the result come in the
// formats in which it goes back.
func (x *execution) describeStored(writer wire.Writer) ([]storedColumn, error) {
	fields, err := writer.Describe(wire.Request{SQL: x.sql, Params: x.call.Params})
	if err != nil {
		return nil, err
	}
	if len(fields) != len(x.bound.Root.Out) || len(fields) == 0 {
		return nil, eligibility.Refuse(eligibility.Unsupported, "the result has %d columns", len(fields))
	}
	var names, items []string
	for i, out := range x.bound.Root.Out {
		fields[i].Format = ducksql.Format(out.Type)
		name, collation := fmt.Sprint("c", i), "''"
		if out.Type.Collation != 0 {
			collation = "pg_catalog.pg_collation_for(" + name + ")"
		}
		typ := "pg_catalog.pg_typeof(" + name + ")::pg_catalog.oid"
		plain := fmt.Sprintf("pg_catalog.oideq(%s, %d::pg_catalog.oid)", typ, fields[i].DataTypeOID)
		names, items = append(names, name), append(items, fmt.Sprintf("(pg_catalog.format_type(%s, CASE WHEN %s THEN %d ELSE -1 END), %[2]s, %[4]s)",
			typ, plain, fields[i].TypeModifier, collation))
	}
	batch, err := x.source.exec(wire.Request{Params: x.call.Params, SQL: fmt.Sprintf(
		"SELECT v.*, pg_catalog.current_setting('extra_float_digits') FROM (SELECT) AS one LEFT JOIN (%s) AS q(%s) ON false, LATERAL (VALUES %s) AS v",
		x.sql, strings.Join(names, ", "), strings.Join(items, ", "))})
	var columns []storedColumn
	for row := range batch.All() {
		digits, _ := strconv.Atoi(string(row[3]))
		if digits < 1 || !strings.HasPrefix(x.source.Parameter("DateStyle"), "ISO") {
			return nil, eligibility.Refuse(eligibility.Setting, "values would not read back under this DateStyle or extra_float_digits")
		}
		if row[2] == nil {
			return nil, eligibility.Refuse(eligibility.Unsupported, "a column without a collation")
		}
		columns = append(columns, storedColumn{string(fields[len(columns)].Name), string(row[0]), string(row[2]), string(row[1]) != "t"})
	}
	x.call.Fields = fields
	return columns, err
}

func (x *execution) storeRequest(ctx context.Context, result *rows, columns []storedColumn, claim *budget.Memory) (request wire.Request, err error) {
	values := newArrays(result.plan.Columns, nil)
	for count := 0; ; {
		batch, err := result.next(ctx)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return request, x.overran(err)
		}
		values.add(batch)
		if count += batch.Rows; values.size() > mostStored {
			err = eligibility.Refuse(eligibility.TooComplex, "it would store more than %d MB", mostStored>>20)
		} else if !claim.Grow(storedCopies * len(batch.Data)) {
			return request, errNoMemory
		} else if x.estimate > 0 {
			err = eligibility.WeighStored(float64(count*len(columns)), float64(values.size()), x.estimate)
		}
		if err != nil {
			x.shape.GaveUp(x.cost, 0)
			return request, err
		}
	}
	var items []string
	domains := false
	for i, c := range columns {
		item := fmt.Sprintf("a%d::%s", i+1, c.typ)
		if c.collation != "" {
			item += " COLLATE " + c.collation
		}
		items, domains = append(items, item+" AS "+pgx.Identifier{c.name}.Sanitize()), domains || c.domain
	}
	given, secrets := values.table()
	query := "SELECT " + strings.Join(items, ", ") + " FROM " + given
	// Our casts check a domain again, which a NULL from an outer join, or a row older than a constraint, may fail.
	if domains {
		if _, err := x.source.exec(wire.Request{SQL: "SELECT pg_catalog.count(q.*) FROM (" + query + ") AS q", Secrets: secrets}); err != nil {
			return request, err
		}
	}
	sql, err := x.build.From(query)
	return wire.Request{SQL: sql, Params: x.call.Params, Secrets: secrets}, err
}
