package main

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"accelproxy/accelerator/link"
	"accelproxy/cmd/accelproxy/internal/databases"
	"accelproxy/cmd/accelproxy/internal/localsocket"
	"accelproxy/incremental"
	"accelproxy/internal/replica"
	"accelproxy/internal/wire"
)

const (
	// slotTimeout is how long the place of a temporary slot is kept for the new node.
	slotTimeout = 30 * time.Second
	slotPoll    = 50 * time.Millisecond
	// rereadEvery is how soon a replaced process hears of a shape that validation has barred.
	rereadEvery = time.Second
)

// inCharge refuses what only the newest process may do.
func (p *proxy) inCharge() error {
	if !p.retired.Load() {
		return nil
	}
	refusal := wire.Errorf("55000", "this process has been replaced by an upgrade, and only serves the connections that it had")
	refusal.Hint = "Connect again."
	return refusal
}

// upgrade has the installed binary take over. This process keeps its clients, and sends their queries to the new node.
func (p *proxy) upgrade(ctx context.Context) error {
	p.changing.Lock()
	defer p.changing.Unlock()
	if err := p.inCharge(); err != nil {
		return err
	}
	successor, err := localsocket.Dial(localsocket.Name(p.server.Addr()), false)
	if err != nil {
		return err
	}
	p.logger.Info("starting the installed binary")
	for _, db := range p.list() {
		db.monitor.Save() // for the new process to read
	}
	if err := p.process.Upgrade(); err != nil {
		successor.Close()
		return err
	}
	p.retired.Store(true)
	p.server.Retire()
	p.web.retire()
	if p.local != nil {
		_ = p.localListener.Close()
		// Processes older still may be reading results through this one, which must then outlive its own clients.
		context.AfterFunc(ctx, p.local.Stop)
		p.relaying.Go(p.local.GracefulStop)
	}
	p.relieve()
	p.duties.Wait()
	go func() {
		for range time.Tick(rereadEvery) {
			for _, db := range p.list() {
				db.history.Reread()
			}
		}
	}()
	if p.node != nil {
		p.handOverNode(ctx, successor)
	}
	_ = p.folder.Close()
	p.exporter.Close()
	p.logger.Info("the new process has taken over; this one ends with its last client")
	return nil
}

// handOverNode stops our node, whose files and slots the new one is waiting for.
func (p *proxy) handOverNode(ctx context.Context, successor *link.Client) {
	slots, cancel := context.WithTimeout(ctx, slotTimeout+p.current.Load().DrainTimeout)
	defer cancel()
	var reserving, reserved sync.WaitGroup
	stopped := make(chan struct{})
	for _, d := range p.set.Current() {
		if d.Released {
			continue
		}
		reserving.Add(1)
		reserved.Go(func() {
			// A source that does not answer must not keep the new node waiting.
			slot, giveUp := context.WithCancel(slots)
			defer giveUp()
			overdue := time.AfterFunc(nodeTimeout, giveUp)
			release, err := incremental.ReserveSlot(slot, replicationOf(p.flags.replication(), p.copies([]databases.Database{d})[0]))
			overdue.Stop()
			defer release()
			reserving.Done()
			if err != nil {
				p.logger.Warn("cannot keep a temporary slot's place; if it is one, the tables will be loaded again", "database", d.Name, "error", err)
				return
			}
			<-stopped
			awaitStreaming(slot, successor.Database(d.Name))
		})
	}
	reserving.Wait()
	for _, db := range p.list() {
		db.accelerator.next.Store(successor.Database(db.Name))
	}
	drain, cancel := context.WithTimeout(ctx, p.current.Load().DrainTimeout)
	defer cancel()
	p.node.Drain(drain)
	p.node.Close()
	close(stopped)
	reserved.Wait()
}

func awaitStreaming(ctx context.Context, node replica.Controller) {
	for ; ctx.Err() == nil; time.Sleep(slotPoll) {
		if status, err := node.Status(ctx); err != nil || status.Problem == "" {
			return
		}
	}
}

// succession is our own accelerator until an upgrade, and then the new process's.
type succession struct {
	own  replica.Accelerator
	next atomic.Pointer[link.Client]
}

func (s *succession) present() replica.Accelerator {
	if next := s.next.Load(); next != nil {
		return next
	}
	return s.own
}

func (s *succession) Pin(ctx context.Context, request replica.PinRequest) (replica.Snapshot, error) {
	snapshot, err := s.present().Pin(ctx, request)
	if _, refused := errors.AsType[*replica.Refusal](err); err != nil && !refused && ctx.Err() == nil && s.next.Load() != nil {
		// Above all, the two versions may not agree on the node's functions. That is no failure of the accelerator.
		return nil, &replica.Refusal{Cause: replica.Behind, Detail: "this connection is older than an upgrade; connect again (" + err.Error() + ")"}
	}
	return snapshot, err
}

func (s *succession) Status(ctx context.Context) (replica.Status, error) {
	return s.present().Status(ctx)
}

func (s *succession) Control(ctx context.Context, command replica.Command) ([]string, error) {
	return s.present().Control(ctx, command)
}
