package pipeline

import (
	"bytes"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"
)

func statement(sql string) []pgproto3.FrontendMessage {
	return []pgproto3.FrontendMessage{&pgproto3.Parse{Query: sql}, &pgproto3.Bind{}, &pgproto3.Execute{}}
}

// flush sends messages without a Sync, and returns the notices and the tag or error that ends a statement.
func flush(t *testing.T, conn *pgconn.PgConn, messages ...pgproto3.FrontendMessage) []string {
	t.Helper()
	return converse(t, conn, false, append(messages, &pgproto3.Flush{}))
}

// exchange returns the rows, notices, tags and errors up to a ReadyForQuery.
func exchange(t *testing.T, conn *pgconn.PgConn, messages ...pgproto3.FrontendMessage) []string {
	t.Helper()
	return converse(t, conn, true, messages)
}

func converse(t *testing.T, conn *pgconn.PgConn, untilReady bool, messages []pgproto3.FrontendMessage) (replies []string) {
	t.Helper()
	for _, message := range messages {
		conn.Frontend().Send(message)
	}
	require.NoError(t, conn.Frontend().Flush())
	for ended := false; !ended; {
		message, err := conn.ReceiveMessage(t.Context())
		require.NoError(t, err)
		switch m := message.(type) {
		case *pgproto3.DataRow:
			if untilReady {
				replies = append(replies, string(bytes.Join(m.Values, []byte("|"))))
			}
		case *pgproto3.NoticeResponse:
			replies = append(replies, m.Message)
		case *pgproto3.CommandComplete:
			replies, ended = append(replies, string(m.CommandTag)), !untilReady
		case *pgproto3.ErrorResponse:
			replies, ended = append(replies, m.Code+": "+m.Message), !untilReady
		case *pgproto3.ReadyForQuery:
			ended = true
		}
	}
	return replies
}
