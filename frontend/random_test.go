package frontend

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/testkit/pgtest"
)

var conversations = flag.Int("conversations", 150, "random conversations to compare with PostgreSQL")

var randomSQL = []string{
	"SELECT /*echo*/ x + 0 FROM w ORDER BY 1", "SELECT /*echo*/ generate_series(1, 9)", "SELECT /*undo*/ count(*) FROM w",
	"SELECT /*source*/ generate_series(1, 4)", "SELECT /*watch*/ generate_series(5, 8)", "SELECT /*error*/ 1 / (count(*) - count(*)) FROM w",
	"SELECT 7", "SELECT 1 / 0", "INSERT INTO w SELECT count(*) FROM w",
	"BEGIN", "BEGIN", "COMMIT", "ROLLBACK", "COMMIT AND CHAIN", "SAVEPOINT s", "ROLLBACK TO s", "RELEASE s",
	"DECLARE p NO SCROLL CURSOR FOR SELECT /*echo*/ generate_series(11, 19)", "FETCH 2 p", "CLOSE p",
	"DECLARE p CURSOR WITH HOLD FOR SELECT /*echo*/ generate_series(31, 39)",
	"PREPARE a AS SELECT /*echo*/ generate_series(21, 23)", "EXECUTE a", "DEALLOCATE a", "DEALLOCATE ALL",
	"COPY (SELECT /*echo*/ count(*) FROM w) TO STDOUT",
}

func randomMessages(random *rand.Rand) []byte {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	statement, portal, sql, limit := pick("", "a"), pick("", "p"), pick(randomSQL...), uint32(random.IntN(2)*2)
	switch random.IntN(14) {
	case 0:
		return parse(statement, pick(randomSQL[:9]...)) // PostgreSQL itself fails at an EXECUTE of SAVEPOINT.
	case 1:
		return bind(portal, statement)
	case 2:
		return execute("p", limit)
	case 3:
		return [][]byte{closing("P", portal), closing("S", statement), describe("P", "p")}[random.IntN(3)]
	case 4, 5:
		return slices.Concat(parse(statement, pick(randomSQL[:6]...)), bind(portal, statement), execute(portal, limit))
	case 6, 7, 8:
		return steps(sql)
	case 9, 10:
		return query(sql)
	case 11:
		return query(strings.Join([]string{sql, pick(randomSQL...), pick(randomSQL...)}, ";"))
	}
	return syncMessage
}

// catchUp reads all replies so far, by way of a statement that changes nothing in any state.
func (c *client) catchUp() {
	c.send(syncMessage, encode(nil, &pgproto3.Parse{Name: "end", ParameterOIDs: []uint32{25}}), describe("S", "end"), closing("S", "end"), syncMessage)
	c.until('t')
	c.until('Z')
}

func TestRandomConversations(t *testing.T) {
	db := pgtest.New(t)
	p := serve(t, db.URL)
	direct, proxied := connect(t, db.Server.Address(), db), connect(t, p.address, db)
	for _, c := range []*client{direct, proxied} {
		c.queries("CREATE TEMP TABLE w (x int)")
	}
	// PostgreSQL 18 loses track of its own transaction when a Query interrupts a pipeline.
	syncFirst := pgtest.Value[bool](t, db.Connect(t), "SELECT current_setting('server_version_num')::int >= 180000")
	var sent strings.Builder
	defer func() {
		if t.Failed() {
			t.Logf("last sent:\n%s", &sent)
		}
	}()
	for seed := range uint64(*conversations) {
		for _, c := range []*client{direct, proxied} {
			c.queries("ROLLBACK", "DEALLOCATE ALL", "CLOSE ALL", "DELETE FROM w", []string{"", "BEGIN; SAVEPOINT s"}[seed%2])
			c.heard = nil
			sent.Reset()
			fmt.Fprintln(&sent, "proxied:", c == proxied)
			random := rand.New(rand.NewPCG(seed, 0))
			for range 4 {
				var messages []byte
				for range 1 + random.IntN(4) {
					next := randomMessages(random)
					if next[0] == 'Q' && syncFirst {
						messages = append(messages, syncMessage...)
					}
					messages = append(messages, next...)
				}
				fmt.Fprintf(&sent, "%q\n", strings.Map(printable, string(messages)))
				c.send(messages)
				c.catchUp()
			}
		}
		require.Equal(t, direct.heard, proxied.heard, "seed %d:\n%s", seed, sent.String())
	}
	require.Greater(t, p.answered.Load(), int64(*conversations/4))
}

func printable(r rune) rune { return max(r, ' ') }
