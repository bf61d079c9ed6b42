package frontend

import "bytes"

// backendState is what the messages so far show of a backend's session.
type backendState struct {
	pipeline   pipeline
	tx         transaction
	names      names
	parameters parameters
	// completions counts the client's statements.
	completions int
}

// follow applies a reply to the message at the head of the pipeline.
func (s *backendState) follow(head *pending, kind byte, body []byte) {
	clients := head.hidden == nil || head.hidden.shown
	switch kind {
	case 'S':
		s.parameters.note(body)
	case 'G':
		s.pipeline.beginCopy()
	case 'E':
		if statement, ok := head.statement.(Failer); ok {
			statement.RelayFailed(clock()-head.since, decodeError(body))
		}
		s.failed(head)
	case 'Z':
		s.transactionStatus(body)
		if head.kind == 'Q' {
			s.names.dropUnnamed()
		}
		if head.kind != 0 {
			s.pipeline.pop()
		}
	case '1', '2', '3':
		if kind == '2' && clients {
			s.tx.binds++
		}
		if head.prepared != nil {
			s.accepted(head.prepared)
		}
		if head.portal != nil {
			head.portal.boundAt = s.completions
		}
		s.names.settle(head, true)
		s.pipeline.pop()
	case 'T', 'n':
		if head.kind == 'D' {
			s.pipeline.pop()
		}
	case 'C', 'I', 's':
		if clients {
			s.completed(bytes.TrimSuffix(body, nul), head.statement != nil)
		}
		head.relayed()
		if head.kind == 'E' {
			s.pipeline.pop()
		}
	}
}

// failed drops the messages that the backend skips after an error in the extended protocol.
func (s *backendState) failed(head *pending) {
	s.pipeline.copying = false
	switch head.kind {
	case 0, 'Q', 'F', 'S':
		return
	}
	for ; s.pipeline.len() > 0 && head.kind != 'S'; head = s.pipeline.head() {
		s.names.settle(head, false)
		s.pipeline.pop()
	}
	s.pipeline.skipping = s.pipeline.len() == 0
}

func (s *backendState) transactionStatus(body []byte) {
	if len(body) != 1 {
		return
	}
	s.tx = transaction{status: body[0], implicitBlock: s.tx.implicitBlock, provisional: s.tx.provisional}
	s.names.preparing = nil
	if s.tx.status == idle {
		s.names.rolledBack, s.names.slots = false, nil
		s.names.dropPortals()
	}
}

// completed follows the command tags of the client's statements.
func (s *backendState) completed(tag []byte, inspected bool) {
	s.completions++
	switch string(tag) {
	case "BEGIN", "START TRANSACTION":
		s.tx.status, s.tx.unsure = inBlock, false
		return
	case "COMMIT", "PREPARE TRANSACTION":
		s.names.dropPortals()
		fallthrough
	case "ROLLBACK":
		s.tx = transaction{status: s.tx.status, unsure: s.tx.status != idle}
		s.names.rolledBack = len(s.names.portals.live) > 0
		return
	case "DISCARD ALL":
		s.names.origins = nil
		fallthrough
	case "DEALLOCATE ALL":
		s.names.deallocateAll()
	case "SET", "RESET":
		s.tx.set = true
	case "DEALLOCATE":
		if s.names.kept = nil; !inspected {
			s.names.deallocateAll() // Any name may now stand for another statement.
		}
	case "CLOSE CURSOR ALL":
		s.names.origins = nil
		s.names.dropPortals()
	}
	s.tx.worked = true
}

// accepted records the settings under which the backend has just read a statement's literals.
func (s *backendState) accepted(p *prepared) {
	if p.readAt = s.completions; !s.tx.set {
		p.styles = s.parameters.styles
	}
}

// readsAlike reports whether the statement's literals would mean the same if they were read now.
func (s *backendState) readsAlike(p *prepared) bool {
	return !p.literals || p.readAt == s.completions || p.styles == s.parameters.styles
}
