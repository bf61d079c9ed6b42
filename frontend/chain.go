package frontend

// Chain asks the routers in turn: the first Session that returns a Statement wins.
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

func (c sessionChain) Inspect(sql []byte) Statement {
	for _, session := range c {
		if statement := session.Inspect(sql); statement != nil {
			return statement
		}
	}
	return nil
}

func (c sessionChain) Close() {
	for _, session := range c {
		session.Close()
	}
}
