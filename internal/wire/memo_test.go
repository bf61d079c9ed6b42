package wire

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// echo answers each request with its text, and notes its round trips.
type echo struct {
	Backend
	trips [][]string
}

func (e *echo) Exec(requests ...Request) (batches []Batch, _ error) {
	var texts []string
	for _, request := range requests {
		texts, batches = append(texts, request.SQL), append(batches, Batch{Data: []byte(request.SQL)})
	}
	e.trips = append(e.trips, texts)
	return batches, nil
}

func TestMemoSendsEachRequestOnce(t *testing.T) {
	backend := &echo{}
	memo := &Memo{Backend: backend}
	a, b, c := Request{SQL: "a"}, Request{SQL: "b"}, Request{SQL: "c"}
	memo.Soon(a, b, b)
	for _, requests := range [][]Request{{a}, {b}, {c, a, c}} {
		batches, err := memo.Exec(requests...)
		require.NoError(t, err)
		for i, request := range requests {
			require.Equal(t, request.SQL, string(batches[i].Data))
		}
	}
	require.Equal(t, [][]string{{"a", "b"}, {"c"}}, backend.trips)
}
