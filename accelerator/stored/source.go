package stored

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"accelproxy/internal/direct"
	"accelproxy/internal/replica"
	"accelproxy/internal/wire"
)

// The source logs statements, parameters and errors, and an error can quote a value. So the texts and the values
// travel as secrets, and run in a block that catches whatever they raise. Its result is '=' and the value of the
// first secret's statement, or else the SQLSTATE.
var (
	runSQL = `DO $$ DECLARE r text; BEGIN
  EXECUTE ` + wire.Secret(0, "pg_catalog.text") + ` INTO r;
  r := pg_catalog.set_config('accelproxy.result', pg_catalog.concat('=', r), true);
EXCEPTION WHEN OTHERS OR query_canceled OR assert_failure THEN
  r := pg_catalog.set_config('accelproxy.result', SQLSTATE, true);
END $$`
	resultSQL = "SELECT pg_catalog.current_setting('accelproxy.result')"
)

const (
	beginSQL = `BEGIN ISOLATION LEVEL READ COMMITTED READ WRITE; SET LOCAL search_path = pg_catalog, pg_temp;
SET LOCAL standard_conforming_strings = on; SET LOCAL array_nulls = on; SET LOCAL transform_null_equals = off; SET LOCAL jit = off;
SET LOCAL statement_timeout = '10s'; SET LOCAL idle_in_transaction_session_timeout = '1min'`
	// mostAnswerBytes bounds the answers to one ask, which has at most 2,048 rows.
	mostAnswerBytes = 4 << 20
	// mostFailures bounds the search for the values that fail, in one transaction.
	mostFailures = 50
	// longestTransaction is about a millisecond for each row of a stretch.
	longestTransaction = 30 * time.Second
)

var errValue = errors.New("the expression fails for a value")

// source has PostgreSQL answer an expression's asks, in transactions that are rolled back.
type source struct {
	replica.Expression
	url  string
	conn *pgx.Conn
	// began is set within a transaction.
	began time.Time
	// outcomes keeps those of the latest ask that failed, by call. DuckDB then asks again, row by row.
	outcomes map[int]map[string]outcome
	failures int
	// broken is an error that is not due to a value.
	broken error
}

type outcome struct {
	value  []byte
	failed bool
}

func (s *source) close() {
	if s.conn != nil {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = s.conn.Close(ctx)
	}
}

// end rolls back, and returns how long the transaction took. If that fails, so does the next ask.
func (s *source) end(ctx context.Context) (took time.Duration) {
	if !s.began.IsZero() {
		_, _ = s.conn.Exec(ctx, "ROLLBACK")
		took, s.began, s.outcomes, s.failures = time.Since(s.began), time.Time{}, nil, 0
	}
	return took
}

func (s *source) begin(ctx context.Context) (err error) {
	if s.conn == nil {
		if s.conn, err = direct.Connect(ctx, s.url, "accelproxy stored expressions"); err != nil {
			return err
		}
	}
	s.began, s.outcomes = time.Now(), map[int]map[string]outcome{}
	if _, err := s.conn.Exec(ctx, beginSQL); err != nil {
		return err
	}
	var statements []string
	for _, setting := range s.Settings {
		// The server's version cannot be set, and is there to tell the expressions apart.
		statements = append(statements, fmt.Sprintf("SELECT CASE WHEN current_setting(%s) <> %s THEN set_config(%[1]s, %[2]s, true) END", wire.Quote(setting[0]), wire.Quote(setting[1])))
	}
	for i, definition := range s.Functions {
		statements = append(statements, fmt.Sprintf("CREATE FUNCTION pg_temp.f%d %s; SELECT NULL", i+1, definition))
	}
	for _, sql := range statements {
		if _, state, err := s.run(ctx, sql); err != nil {
			return err
		} else if state != "" {
			return unfit("the service role cannot take on its settings, or make a temporary copy of its function (SQLSTATE " + state + ")")
		}
	}
	_, err = s.conn.Exec(ctx, "SET TRANSACTION READ ONLY")
	return err
}

// run returns a statement's value, or the SQLSTATE of its error.
func (s *source) run(ctx context.Context, sql string, secrets ...[]byte) (value []byte, state string, err error) {
	batches, err := direct.Backend(ctx, s.conn).Exec(wire.Request{SQL: runSQL, Secrets: append([][]byte{[]byte(sql)}, secrets...)}, wire.Request{SQL: resultSQL})
	if err != nil {
		return nil, "", err
	}
	for row := range batches[1].All() {
		value = row[0]
	}
	if value[0] != '=' {
		return nil, string(value), nil
	}
	return value[1:], "", nil
}

// ask serves the ask_ functions.
func (s *source) ask(ctx context.Context, call int, arguments wire.Batch) (answers wire.Batch, _ error) {
	if s.broken == nil && s.began.IsZero() {
		s.broken = s.begin(ctx)
	}
	var rows [][][]byte
	for row := range arguments.All() {
		rows = append(rows, slices.Clone(row))
	}
	known, ok := s.outcomes[call][fmt.Sprint(rows[0])]
	outcomes := []outcome{known}
	if s.broken == nil && (!ok || len(rows) > 1) {
		outcomes, s.broken = s.search(ctx, s.Asks[call], rows)
	}
	if s.broken != nil {
		return answers, s.broken
	}
	if !slices.ContainsFunc(outcomes, func(o outcome) bool { return o.failed }) {
		for _, o := range outcomes {
			answers.Append(o.value)
		}
		return answers, nil
	}
	if len(rows) > 1 || s.outcomes[call] == nil {
		s.outcomes[call] = map[string]outcome{}
	}
	for i, o := range outcomes {
		s.outcomes[call][fmt.Sprint(rows[i])] = o
	}
	return answers, errValue
}

// search halves the rows until it has found those that fail.
func (s *source) search(ctx context.Context, ask replica.Ask, rows [][][]byte) ([]outcome, error) {
	outcomes, err := s.evaluate(ctx, ask, rows)
	if !errors.Is(err, errValue) {
		return outcomes, err
	}
	if len(rows) == 1 {
		if s.failures++; s.failures > mostFailures {
			return nil, errFails
		}
		return []outcome{{failed: true}}, nil
	}
	if outcomes, err = s.search(ctx, ask, rows[:len(rows)/2]); err != nil {
		return nil, err
	}
	rest, err := s.search(ctx, ask, rows[len(rows)/2:])
	return append(outcomes, rest...), err
}

func (s *source) evaluate(ctx context.Context, ask replica.Ask, rows [][][]byte) ([]outcome, error) {
	secrets := make([][]byte, len(ask.Args))
	for i, t := range ask.Args {
		var array wire.Array
		for _, row := range rows {
			if !t.IsText() {
				array.AddBinary(t.OID, row[i])
			} else if array.AddText(row[i]); s.ParsesTimes && replica.ClockWord.Match(row[i]) {
				return nil, errValue
			}
		}
		secrets[i] = array.Text()
	}
	encoded, state, err := s.run(ctx, askSQL(ask), secrets...)
	switch {
	case err != nil:
		return nil, err
	case state == "57014", time.Since(s.began) > longestTransaction:
		return nil, errSlow
	case strings.HasPrefix(state, "42"), strings.HasPrefix(state, "53"):
		return nil, unfit("PostgreSQL cannot compute it apart from a query (SQLSTATE " + state + ")")
	case state != "":
		return nil, errValue
	case len(encoded) == 0:
		return nil, errWide
	}
	array, err := hex.AppendDecode(nil, encoded)
	if err != nil {
		return nil, err
	}
	// An array of one dimension has 20 bytes before its items, each of which follows its length.
	outcomes := make([]outcome, len(rows))
	for i, rest := 0, array[20:]; i < len(rows); i++ {
		length := wire.Signed(rest[:4])
		if rest = rest[4:]; length >= 0 {
			outcomes[i].value, rest = rest[:length], rest[length:]
		}
	}
	return outcomes, nil
}

// askSQL gives the binary form of an array of the answers, in hex, or NULL if that is too long.
func askSQL(ask replica.Ask) string {
	unnests, names := make([]string, len(ask.Args)), make([]string, len(ask.Args))
	for i, t := range ask.Args {
		if t.IsText() {
			t.SQL = "text"
		}
		unnests[i], names[i] = "unnest("+wire.Secret(i+1, t.SQL+"[]")+")", fmt.Sprint("a", i+1)
	}
	// A cast to text is not always the type's output.
	item := "CAST(v AS " + ask.Result.SQL + ")"
	if ask.Result.IsText() {
		item = "CASE WHEN v IS NOT NULL THEN format('%s', v) END"
	}
	return fmt.Sprintf(`SELECT CASE WHEN length(sent) <= %d THEN encode(sent, 'hex') END FROM (SELECT array_send(array_agg(%s)) AS sent
FROM (SELECT %s AS v FROM (SELECT %s) AS given(%s) OFFSET 0) AS s) AS s`, mostAnswerBytes, item, ask.SQL, strings.Join(unnests, ", "), strings.Join(names, ", "))
}
