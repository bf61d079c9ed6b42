package duck

// This file's calls are ones that the bindings do not wrap. DuckDB is linked in through them all the same.

/*
void *duckdb_create_task_state(void *database);
void duckdb_execute_tasks_state(void *state);
void duckdb_finish_execution(void *state);
void duckdb_destroy_task_state(void *state);
*/
import "C"

import (
	"sync"
	"unsafe"
)

// Worker does what one of DuckDB's background threads would: it runs the tasks of any statement.
type Worker struct {
	mutex sync.Mutex
	state unsafe.Pointer
}

// NewWorker makes a worker. It must be Run, and must have returned before the database is closed.
func (db *DB) NewWorker() *Worker { return &Worker{state: C.duckdb_create_task_state(db.Raw.Ptr)} }

// Run works on the calling thread until Stop.
func (w *Worker) Run() {
	C.duckdb_execute_tasks_state(w.state)
	w.mutex.Lock()
	defer w.mutex.Unlock()
	C.duckdb_destroy_task_state(w.state)
	w.state = nil
}

// Stop ends Run after its present task. It wakes one idle worker, which may be another:
// this one then ends when it is next woken.
func (w *Worker) Stop() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.state != nil {
		C.duckdb_finish_execution(w.state)
	}
}
