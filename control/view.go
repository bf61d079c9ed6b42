package control

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"accelproxy/frontend"
	"accelproxy/internal/wire"
)

// View is a relation in the schema accel.
type View struct {
	name, columns string
	rows          func(context.Context, *Viewer) ([]byte, error)
}

// NewView makes a column of each field of Row, named by its json tag and typed by its sql tag. rows must
// return only what the viewer may see: all of it reaches the viewer's backend.
func NewView[Row any](name string, rows func(context.Context, *Viewer) ([]Row, error)) View {
	var columns []string
	for field := range reflect.TypeFor[Row]().Fields() {
		column, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		columns = append(columns, fmt.Sprintf("%q pg_catalog.%s", column, field.Tag.Get("sql")))
	}
	return View{name, strings.Join(columns, ", "), func(ctx context.Context, viewer *Viewer) ([]byte, error) {
		found, err := rows(ctx, viewer)
		if err != nil {
			return nil, err
		}
		return json.Marshal(append([]Row{}, found...))
	}}
}

// Interval is a duration in a view's row.
type Interval time.Duration

// MarshalText writes it as PostgreSQL does.
func (i Interval) MarshalText() (text []byte, _ error) {
	d := time.Duration(i).Round(time.Microsecond)
	if d < 0 {
		text, d = []byte("-"), -d
	}
	return time.Time{}.Add(d).AppendFormat(fmt.Appendf(text, "%02d", d/time.Hour), ":04:05.999999"), nil
}

// jsonParam and jsonArgument pass JSON as bytes, so that the client's encoding does not matter.
func jsonParam(value []byte) wire.Param {
	return wire.Param{OID: pgtype.ByteaOID, Binary: true, Value: value}
}

func jsonArgument(number int) string {
	return fmt.Sprintf("pg_catalog.convert_from($%d, 'UTF8')::pg_catalog.json", number)
}

func jsonSecret(nth int) string {
	return "pg_catalog.convert_from(pg_catalog.decode(" + wire.Secret(nth, "pg_catalog.text") + ", 'base64'), 'UTF8')::pg_catalog.json"
}

// query answers a SELECT that reads views. The backend describes it with the views empty.
func (s *session) query(tree *pg.ParseResult) frontend.Statement {
	sourceSQL, views, err := s.expand(tree, func(int) string { return "NULL" })
	if err != nil || len(views) == 0 {
		return nil
	}
	return &statement{sourceSQL: sourceSQL, run: func(ctx context.Context, backend wire.Backend, call wire.Call) (wire.Batch, error) {
		viewer, err := s.viewer(backend)
		if err != nil {
			return wire.Batch{}, err
		}
		// The rows can tell of a table's values, as accel.validations does, so they stay out of the source's log.
		request := wire.Request{Params: call.Params}
		for _, view := range views {
			found, err := s.Views[view].rows(ctx, viewer)
			if err != nil {
				return wire.Batch{}, err
			}
			request.Secrets = append(request.Secrets, base64.StdEncoding.AppendEncode(nil, found))
		}
		if request.SQL, _, err = s.expand(tree, jsonSecret); err != nil {
			return wire.Batch{}, err
		}
		return answer(backend, call, request)
	}}
}

// expand puts a subquery over a JSON argument in place of each view, and lists the views by their index.
func (s *session) expand(original *pg.ParseResult, argument func(nth int) string) (sql string, views []int, err error) {
	tree := proto.CloneOf(original)
	for _, node := range nodes(tree) {
		if column := node.GetColumnRef(); len(column.GetFields()) == 3 &&
			s.view(column.Fields[0].GetString_().GetSval(), column.Fields[1].GetString_().GetSval()) >= 0 {
			column.Fields = column.Fields[1:]
		}
		relation := node.GetRangeVar()
		view := s.view(relation.GetSchemaname(), relation.GetRelname())
		if view < 0 {
			continue
		}
		if !slices.Contains(views, view) {
			views = append(views, view)
		}
		subquery := selectOf(template(fmt.Sprintf("SELECT FROM (SELECT * FROM pg_catalog.json_to_recordset(%s) AS v (%s)) AS %q",
			argument(slices.Index(views, view)), s.Views[view].columns, relation.Relname))).FromClause[0]
		if relation.Alias != nil {
			subquery.GetRangeSubselect().Alias = relation.Alias
		}
		node.Node = subquery.Node
	}
	if len(views) > 0 {
		sql, err = pg.Deparse(tree)
	}
	return sql, views, err
}

func (s *session) view(qualifier, name string) int {
	return slices.IndexFunc(s.Views, func(v View) bool { return qualifier == schema && v.name == name })
}
