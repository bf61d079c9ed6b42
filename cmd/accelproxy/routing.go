package main

import "accelproxy/frontend"

// routed has the proxy see the clients of every database, since any may come to be accelerated, or drop one that is.
func (p *proxy) routed(settings frontend.Settings) frontend.Settings {
	settings.Router, settings.Databases = router{p}, func(string) bool { return true }
	return settings
}

type router struct{ *proxy }

func (r router) Open(client frontend.Client) frontend.Session {
	return &session{proxy: r.proxy, client: client}
}

// session passes a client's statements to its database's router, for as long as there is one.
type session struct {
	proxy  *proxy
	client frontend.Client
	// among are the databases in which database was looked up.
	among    *map[string]*database
	database *database
	// opened has the present session last. Prepared statements may still belong to earlier ones.
	opened []frontend.Session
}

func (s *session) Inspect(sql []byte) frontend.Statement {
	if all := s.proxy.databases.Load(); all != s.among {
		s.among = all
		if found := (*all)[s.client.Database]; found != s.database {
			if s.database = found; found != nil {
				s.opened = append(s.opened, found.router.Open(s.client))
			}
		}
	}
	if s.database != nil {
		if statement := s.opened[len(s.opened)-1].Inspect(sql); statement != nil {
			return statement
		}
	}
	return s.proxy.set.Inspect(s.client, sql)
}

func (s *session) Close() {
	for _, opened := range s.opened {
		opened.Close()
	}
}
