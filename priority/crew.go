package priority

import (
	"sync"
	"time"
)

const (
	// maxTeams bounds the workers, in queries' worth.
	maxTeams = 16
	// linger keeps spare workers, so that a busy node does not keep starting threads.
	linger = time.Second
)

// Worker runs the engine's tasks, whichever query they belong to, until it is stopped.
type Worker interface {
	Run()
	// Stop lets the present task finish. It may have to be repeated.
	Stop()
}

// crew keeps a team of workers for each query. No task then waits for a worker, so that
// the fresh workers of a query that preempts others find only its own.
type crew struct {
	mutex *sync.Mutex
	hire  func() Worker
	// team is the workers for one query, beside its own thread.
	team, wanted int
	// queries is how many teams are needed, unless the crew is resting.
	queries int
	resting bool
	// members take new tasks. Those that are leaving finish their last.
	members, leaving map[Worker]*thread
	shrink           *time.Timer
}

// Employ has the queue run the engine's workers, so that it can preempt them. One query uses threads threads.
// Call dismiss once no work runs; it waits for the workers to end.
func (q *Queue) Employ(threads int, hire func() Worker) (dismiss func()) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	q.crew = crew{mutex: &q.mutex, hire: hire, team: threads - 1, members: map[Worker]*thread{}, leaving: map[Worker]*thread{}}
	q.crew.resize(0)
	return func() {
		for !q.crew.dismiss() {
			time.Sleep(time.Millisecond)
		}
	}
}

// Rest sends the workers away, or calls them back. Meanwhile each query has only its own thread.
func (q *Queue) Rest(resting bool) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	q.crew.resting = resting
	if q.crew.resize(q.crew.queries); resting {
		q.crew.trim()
	}
}

func (c *crew) dismiss() (done bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.team, c.wanted = 0, 0
	c.trim()
	for worker := range c.leaving {
		worker.Stop()
	}
	return len(c.leaving) == 0
}

func (c *crew) resize(queries int) {
	if c.queries, c.wanted = queries, c.team*min(max(queries, 1), maxTeams); c.resting {
		c.wanted = 0
	}
	for len(c.members) < c.wanted {
		worker := c.hire()
		c.members[worker] = nil
		go onThread(func(th *thread) { c.show(worker, th) }, worker.Run, func() { c.hide(worker) })
	}
	if len(c.members) > c.wanted && c.shrink == nil {
		c.shrink = time.AfterFunc(linger, func() {
			c.mutex.Lock()
			defer c.mutex.Unlock()
			c.shrink = nil
			c.trim()
		})
	}
}

func (c *crew) show(worker Worker, th *thread) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if _, ok := c.members[worker]; ok {
		c.members[worker] = th
	}
}

func (c *crew) hide(worker Worker) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	delete(c.leaving, worker)
}

func (c *crew) trim() {
	for worker := range c.members {
		if len(c.members) > c.wanted {
			c.retire(worker)
		}
	}
}

func (c *crew) retire(worker Worker) {
	c.leaving[worker] = c.members[worker]
	delete(c.members, worker)
	worker.Stop()
}

// demote lowers the workers that are in a task, and retires them, since the next task could be anyone's.
func (c *crew) demote(steps int) {
	for _, workers := range []map[Worker]*thread{c.leaving, c.members} {
		var working []Worker
		for worker, th := range workers {
			if th != nil && busy(th.id) {
				th.demote(steps)
				working = append(working, worker)
			}
		}
		// Stopping wakes idle workers, which would then look busy.
		for _, worker := range working {
			if _, ok := c.members[worker]; ok {
				c.retire(worker)
			}
		}
	}
}
