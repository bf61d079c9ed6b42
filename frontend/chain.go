package frontend

// Chain shows each statement to all the routers. The first Session that returns a Statement wins.
func Chain(routers ...Router) Router { return routerChain(routers) }

type routerChain []Router

func (c routerChain) Open(client Client) Session {
	var sessions sessionChain
	for _, router := range c {
		if session := router.Open(client); session != nil {
			sessions = append(sessions, session)
		}
	}
	if len(sessions) == 0 {
		return nil
	}
	return sessions
}

type sessionChain []Session

func (c sessionChain) Inspect(sql []byte) (first Statement) {
	for _, session := range c {
		if statement := session.Inspect(sql); first == nil {
			first = statement
		}
	}
	return first
}

func (c sessionChain) Close() {
	for _, session := range c {
		session.Close()
	}
}
