package accelerator

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sys/unix"

	"accelproxy/accelerator/functions"
	"accelproxy/internal/background"
	"accelproxy/internal/replica"
)

// A node's memory is shared out in eighths: two for replication, one for planning queries, half of one for the
// answers to their asks, and the rest for DuckDB.
const (
	replicationEighths = 2
	// mostWorking is all that planning and asks can use, however much memory there is.
	mostWorking = 1 << 30
	// DuckDB's parser and planner take this many bytes for each of a query's, and fewer for those of a string.
	planningPerByte, planningPerQuotedByte = 500, 12
	// programBytes is what a node takes before it holds any data.
	programBytes = 96 << 20
	watchEvery   = 50 * time.Millisecond
)

var errMemory = &replica.Refusal{Cause: replica.TooLarge, Detail: "it needs more than the accelerator's memory and temporary space"}

// Memory bounds what queries take beside DuckDB's own limit, which covers neither planning nor functions.
type Memory struct {
	// total is zero if the node has no bound of its own.
	total, working int64
	planning       *semaphore.Weighted
	memo           *functions.Memo
}

// NewMemory shares out a node's bytes.
func NewMemory(total int64) *Memory {
	m := &Memory{total: total, working: mostWorking}
	if total > 0 {
		m.working = min(total/8, mostWorking)
	}
	m.planning, m.memo = semaphore.NewWeighted(m.working), &functions.Memo{Limit: m.forAsks()}
	return m
}

func (m *Memory) forAsks() int64 { return m.working / 2 }

// forDuckDB is zero for DuckDB's default.
func (m *Memory) forDuckDB() int64 {
	return max(m.total-m.total/8*replicationEighths-m.working-m.forAsks(), 0)
}

// plan waits for the room to plan a query.
func (m *Memory) plan(ctx context.Context, sql string) (release func(), err error) {
	var need int64
	cost, next := int64(planningPerByte), int64(planningPerQuotedByte)
	for part := range strings.SplitSeq(sql, "'") {
		need, cost, next = need+int64(len(part))*cost, next, cost
	}
	if need > m.working {
		return nil, errMemory
	}
	if m.planning.Acquire(ctx, need) != nil {
		return nil, context.Cause(ctx)
	}
	return func() { m.planning.Release(need) }, nil
}

// watch stops a query under which the node grows past its bound. Memory that is freed may stay with the process,
// so its size alone blames no query.
func (m *Memory) watch(ctx context.Context, stop context.CancelCauseFunc) (end func()) {
	if m.total == 0 {
		return func() {}
	}
	ctx, end = context.WithCancel(ctx)
	began := resident()
	go func() {
		for background.Sleep(ctx, watchEvery) {
			if resident() > max(m.total, began)+programBytes {
				stop(errMemory)
			}
		}
	}()
	return end
}

// resident is the process's own memory, without the files that it maps. It is zero where the system does not tell.
func resident() int64 {
	var size, all, shared int64
	if text, err := os.ReadFile("/proc/self/statm"); err == nil {
		_, _ = fmt.Sscan(string(text), &size, &all, &shared)
	}
	return (all - shared) * int64(os.Getpagesize())
}

// defaultTempSpace leaves most of a disk to the source, which may share it.
func defaultTempSpace(dir string) (int64, error) {
	var disk unix.Statfs_t
	err := unix.Statfs(dir, &disk)
	return max(int64(disk.Bavail)*int64(disk.Bsize)/4, 1), err //nolint:unconvert // Bsize has another type on macOS.
}
