package duck

import (
	"time"

	capi "github.com/duckdb/duckdb-go-bindings"
	"golang.org/x/sys/unix"
)

const (
	// spinFor covers the usual wait between two steps of a plan.
	spinFor = 300 * time.Microsecond
	nap     = 100 * time.Microsecond
)

// execute runs a statement until it has rows. Left to itself, DuckDB has the calling thread spin while workers
// hold all the statement's tasks, which takes a core from them.
func execute(statement capi.PreparedStatement, result *capi.Result) error {
	var pending capi.PendingResult
	defer capi.DestroyPending(&pending)
	state := capi.PendingStateResultNotReady
	if capi.PendingPreparedStreaming(statement, &pending) == capi.StateError {
		state = capi.PendingStateError
	}
	for worked := time.Now(); state != capi.PendingStateResultReady && state != capi.PendingStateError; {
		if state = capi.PendingExecuteTask(pending); state == capi.PendingStateResultNotReady {
			worked = time.Now()
		} else if state == capi.PendingStateNoTasksAvailable && time.Since(worked) > spinFor {
			// time.Sleep would wake a second thread to time this one.
			_, _ = unix.Select(0, nil, nil, nil, new(unix.NsecToTimeval(int64(nap))))
		}
	}
	capi.ExecutePending(pending, result)
	return resultError(result)
}
