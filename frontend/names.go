package frontend

import "maps"

// prepared is a statement on the backend. One without a Statement only hides an earlier one of its name.
type prepared struct {
	Statement
	// types are the parameters', once they have been asked for.
	types []uint32
	// plain is what isPlain says of its text.
	plain bool
	// literals says that it has some. They were read under styles, if known, after readAt statements.
	literals bool
	styles   string
	readAt   int
}

// portal is a portal on the backend. One without a source or an answer only hides an earlier one of its name.
type portal struct {
	source     *prepared
	sourceName string
	// bind is the client's message.
	bind []byte
	// boundAt counts the client's statements that had run by then.
	boundAt int
	// answer is set once the proxy has begun to answer in the backend's place.
	answer *stream
	// cursor is set once SQL has named the portal.
	cursor *cursor
	// behind says that the backend's portal could still be read from its first row, though the answer has moved on.
	behind bool
}

// registry follows the names of one kind. A pipeline uses a name before the backend has accepted it, so
// sent may choose what to intercept, and only live what to answer.
type registry[T any] struct{ live, sent map[string]*T }

func (r *registry[T]) latest(name []byte) *T {
	name = name[:min(len(name), maxIdentifier)]
	if object := r.sent[string(name)]; object != nil {
		return object
	}
	return r.live[string(name)]
}

func (r *registry[T]) send(name string, object *T) {
	if r.sent == nil {
		r.sent = map[string]*T{}
	}
	r.sent[name] = object
}

func (r *registry[T]) settle(name string, object *T) {
	if r.sent[name] == object {
		delete(r.sent, name)
	}
}

func (r *registry[T]) put(name string, object *T) {
	if r.live == nil {
		r.live = map[string]*T{}
	}
	r.live[name] = object
}

// names mirrors those of the backend's statements and portals that matter to the proxy.
type names struct {
	statements registry[prepared]
	portals    registry[portal]
	origins    origins
	// fresh is the portal last bound, until something is sent that could drop its statement.
	fresh *portal
	// preparing holds the queries of SQL's PREPAREs that are on their way.
	preparing map[string]Statement
	// rolledBack is set by a ROLLBACK that may have taken portals with it.
	rolledBack bool
	// behind is false if no portal is. While one is, passive is kept up.
	behind  bool
	passive passiveNames
	// slots has the number of secrets in each slot that a cursor of this transaction has filled.
	slots map[int]int
	// kept holds the names of the proxy's own statements that the backend has.
	kept map[string]bool
	// orphans are answers whose portals have gone. Closing one may block, so it is not done on the loop.
	orphans []*stream
}

// settle applies the outcome of a message.
func (n *names) settle(message *pending, succeeded bool) {
	if p := message.prepared; p != nil {
		n.statements.settle(message.name, p)
		if succeeded && p.Statement != nil {
			n.statements.put(message.name, p)
		} else if succeeded {
			delete(n.statements.live, message.name)
		}
	}
	if p := message.portal; p != nil {
		n.portals.settle(message.name, p)
		if succeeded {
			n.dropPortal(message.name)
		}
		if succeeded && n.current(p) {
			n.portals.put(message.name, p)
		}
	}
}

// current reports whether the portal's statement is still there under its name.
func (n *names) current(p *portal) bool {
	return p.source != nil && n.statements.live[p.sourceName] == p.source
}

func (n *names) dropPortal(name string) {
	delete(n.origins, name)
	if p := n.portals.live[name]; p != nil {
		delete(n.portals.live, name)
		if p.answer != nil && p.answer.rows != nil {
			n.orphans = append(n.orphans, p.answer)
		}
	}
}

func (n *names) dropPortals() {
	if len(n.portals.live) == 0 {
		return
	}
	for name := range n.portals.live {
		n.dropPortal(name)
	}
}

// dropUnnamed does what a simple query does.
func (n *names) dropUnnamed() {
	delete(n.statements.live, "")
	n.dropPortal("")
}

// deallocateAll spares the unnamed statement, as PostgreSQL does.
func (n *names) deallocateAll() {
	maps.DeleteFunc(n.statements.live, func(name string, _ *prepared) bool { return name != "" })
	n.kept = nil
}

// nameStatement describes a message that gives a name to a statement, or with nil takes it from one.
func (n *names) nameStatement(kind byte, name []byte, statement *prepared) pending {
	if statement == nil {
		if n.statements.latest(name) == nil {
			return pending{kind: kind}
		}
		statement = &prepared{}
	}
	p := pending{kind: kind, name: identifier(name), prepared: statement}
	n.statements.send(p.name, p.prepared)
	return p
}

func (n *names) namePortal(kind byte, name []byte, bound *portal) pending {
	if bound == nil {
		if n.portals.latest(name) == nil {
			return pending{kind: kind}
		}
		bound = &portal{}
	}
	p := pending{kind: kind, name: identifier(name), portal: bound}
	n.portals.send(p.name, bound)
	return p
}
