package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"

	"accelproxy/accelerator/link"
	"accelproxy/internal/replica"
)

const (
	defaultPatience = 4 * time.Second
	// A healthy node applies a change that no query waits for after about a second.
	currentLag = 3 * time.Second
	// secondWait is what a node gets to catch up when another has used the query's whole wait.
	secondWait = 50 * time.Millisecond
)

var errNotYet = errors.New("not reached yet")

// Node names a remote accelerator.
type Node struct {
	Name, Address string
}

// UnmarshalText reads NAME=HOST:PORT, or HOST:PORT, which is then its own name.
func (n *Node) UnmarshalText(text []byte) error {
	name, address, named := strings.Cut(string(text), "=")
	if !named {
		address = name
	}
	n.Name, n.Address = strings.TrimSpace(name), strings.TrimSpace(address)
	if _, port, err := net.SplitHostPort(n.Address); err != nil || port == "" || n.Name == "" {
		return fmt.Errorf("node %q must be NAME=HOST:PORT", text)
	}
	return nil
}

// Config lists the nodes.
type Config struct {
	Nodes    []Node
	Identity link.Identity
	// Source asks which source the proxy serves. A node that follows another is not used.
	Source func(context.Context) (replica.Source, error)
	// Patience is how long a node may be silent before its queries are given up. Zero is 4 s.
	Patience time.Duration
	Logger   *slog.Logger
}

// Pool is a replica.Accelerator.
type Pool struct {
	config   Config
	identity atomic.Pointer[link.Identity]
	joined   atomic.Pointer[[]*member]
	tasks    sync.WaitGroup
}

func (p *Pool) members() []*member { return *p.joined.Load() }

// Validate refuses a list of nodes that cannot be used.
func Validate(nodes []Node) error {
	if len(nodes) == 0 {
		return errors.New("no nodes are named")
	}
	for i, node := range nodes {
		if slices.ContainsFunc(nodes[:i], func(earlier Node) bool { return strings.EqualFold(earlier.Name, node.Name) }) {
			return fmt.Errorf("two nodes are named %q", node.Name)
		}
	}
	return nil
}

// Open does not wait for the nodes: each joins when it answers.
func Open(config Config) (*Pool, error) {
	config.Patience = cmp.Or(config.Patience, defaultPatience)
	config.Logger = cmp.Or(config.Logger, slog.Default())
	if err := Validate(config.Nodes); err != nil {
		return nil, err
	}
	p := &Pool{config: config}
	p.joined.Store(new([]*member))
	p.Reconfigure(config.Nodes, config.Identity)
	return p, nil
}

// Reconfigure takes a valid list. The nodes that stay keep their connections and queries, and meet the new identity
// when they next connect. Calls must not overlap.
func (p *Pool) Reconfigure(nodes []Node, identity link.Identity) {
	p.identity.Store(&identity)
	before := slices.Clone(p.members())
	var after []*member
	for _, node := range nodes {
		if at := slices.IndexFunc(before, func(m *member) bool { return m.Node == node }); at >= 0 {
			after = append(after, before[at])
			before = slices.Delete(before, at, at+1)
			continue
		}
		ctx, leave := context.WithCancel(context.Background())
		m := &member{Node: node, ours: p.config.Source, leave: leave, news: news{err: node.blame(errNotYet), doubt: node.blame(errUnverified)}}
		p.tasks.Go(func() { m.follow(ctx, p.config, &p.identity) })
		after = append(after, m)
	}
	p.joined.Store(&after)
	for _, m := range before {
		m.leave()
	}
}

// Close disconnects.
func (p *Pool) Close() {
	for _, m := range p.members() {
		m.leave()
	}
	p.tasks.Wait()
}

// Pin tries the nodes from the most promising to the least. If all decline, the error is the first one's.
func (p *Pool) Pin(ctx context.Context, request replica.PinRequest) (replica.Snapshot, error) {
	var first error
	began, wait := time.Now(), request.Wait
	for _, m := range p.rank(request) {
		snapshot, err := m.pin(ctx, request)
		if err == nil || ctx.Err() != nil {
			return snapshot, err
		}
		first = cmp.Or(first, err)
		request.Wait = max(wait-time.Since(began), min(wait, secondWait))
	}
	return nil, first
}

func (p *Pool) rank(request replica.PinRequest) []*member {
	members := p.members()
	// Lower is better, and an earlier figure counts for more.
	scores := make(map[*member][]int, len(members))
	for _, m := range members {
		now := m.read()
		scores[m] = []int{
			against(slices.ContainsFunc(request.Tables, func(t replica.Want) bool { return !now.ready[t.OID] })),
			against(now.unusable() != nil),
			against(time.Since(now.heard) > slowAfter),
			against(now.status.Problem != "" || now.status.Paused || now.status.Lag > max(currentLag, request.MaxAge)),
			against(!strings.EqualFold(m.Name, request.Node)),
			m.affinity(request.Transaction),
			now.open + now.others,
			rand.Int(),
		}
	}
	return slices.SortedFunc(slices.Values(members), func(a, b *member) int { return slices.Compare(scores[a], scores[b]) })
}

// affinity sends a session's transactions to one node, which keeps their snapshot, and spreads the sessions.
func (m *member) affinity(t *replica.Transaction) int {
	if t == nil || t.Session == 0 {
		return 0
	}
	return int(xxhash.Sum64String(m.Name+strconv.FormatUint(t.Session, 10)) >> 33)
}

func against(fault bool) int {
	if fault {
		return 1
	}
	return 0
}

// Control sends the command to every node. Its error names those that did not take it.
func (p *Pool) Control(ctx context.Context, command replica.Command) ([]string, error) {
	members := p.members()
	names, failures := make([][]string, len(members)), make([]error, len(members))
	each(members, func(i int, m *member) {
		now := m.read()
		err := now.unusable()
		if err == nil {
			names[i], err = now.client.Control(ctx, command)
			err = m.blame(err)
		}
		failures[i] = err
	})
	touched := slices.Compact(slices.Sorted(slices.Values(slices.Concat(names...))))
	if err := errors.Join(failures...); err != nil {
		return touched, fmt.Errorf("not every node took the command; repeat it when they can: %w", err)
	}
	return touched, nil
}

func each(members []*member, visit func(int, *member)) {
	var visits sync.WaitGroup
	for i, m := range members {
		visits.Go(func() { visit(i, m) })
	}
	visits.Wait()
}
