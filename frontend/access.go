package frontend

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"accelproxy/frontend/hba"
	"accelproxy/frontend/upstream"
)

// challenges lists the requests by which the source may check a client whose rule has a method. Any other method
// rests on the client's own connection, which ends at the proxy.
var challenges = map[string][]int64{
	"trust":         {pgproto3.AuthTypeOk, pgproto3.AuthTypeSASL, pgproto3.AuthTypeMD5Password, pgproto3.AuthTypeCleartextPassword},
	"scram-sha-256": {pgproto3.AuthTypeSASL},
	"md5":           {pgproto3.AuthTypeSASL, pgproto3.AuthTypeMD5Password},
	"password":      {pgproto3.AuthTypeSASL, pgproto3.AuthTypeMD5Password, pgproto3.AuthTypeCleartextPassword},
	"ldap":          {pgproto3.AuthTypeCleartextPassword},
	"pam":           {pgproto3.AuthTypeCleartextPassword},
	"radius":        {pgproto3.AuthTypeCleartextPassword},
	"bsd":           {pgproto3.AuthTypeCleartextPassword},
	"oauth":         {pgproto3.AuthTypeSASL},
}

// offerTLS is a hint: a client that reaches the source over TLS falls back to none here, and does not say so.
const offerTLS = "accelproxy offers no TLS, so no hostssl line can match. Give it --tls-cert and --tls-key."

// rolePasswords are the methods that check the password which PostgreSQL itself stores.
var rolePasswords = []string{"scram-sha-256", "md5", "password"}

// checkExposure refuses to face other machines with no rules to judge them by. While the source cannot be asked,
// it is their clients who are refused.
func (s *Server) checkExposure(settings Settings) error {
	if settings.HBA != nil || upstream.AddressOf(s.Addr()).IsLoopback() && len(settings.Balancers) == 0 {
		return nil
	}
	if source := s.source.State(context.Background()); !source.Known || source.Readable {
		return nil
	}
	return fmt.Errorf("clients from other machines need access rules, because the source sees only the proxy's address: "+
		"give --hba a file in the format of pg_hba.conf, or have a superuser run GRANT EXECUTE ON FUNCTION pg_catalog.pg_hba_file_rules() TO %s",
		pgx.Identifier{s.config.Source.User}.Sanitize())
}

func refuse(hint, format string, args ...any) *pgconn.PgError {
	refusal := fatal(invalidAuthorization, format, args...)
	refusal.Hint = hint
	return refusal
}

// connection describes the login for a rule, as one from an address.
func (l *login) connection(ctx context.Context, address netip.Addr, secure bool) hba.Connection {
	return hba.Connection{
		Address: address, TLS: secure, User: l.options["user"], Database: l.options["database"],
		Physical: l.replication() != "" && l.replication() != "database",
		Roles:    sync.OnceValues(func() ([]string, error) { return l.server.source.Roles(ctx, l.options["user"]) }),
	}
}

// bySourceRules tells the source's rules where their machine is.
func (l *login) bySourceRules(c hba.Connection) hba.Connection {
	if l.source.Remote() {
		c.Server = l.source.Server
	}
	return c
}

// authorize finds the rule for the client's own address and encryption, before the source hears of the client.
func (l *login) authorize(ctx context.Context) (err error) {
	rules, client := l.settings.HBA, l.connection(ctx, l.address, l.client.TLS() != nil)
	// To a source elsewhere, a client on loopback is this machine's, and its only leg on the network is the proxy's own.
	if rules == nil && (!l.address.IsLoopback() || !l.source.Remote()) {
		rules, client = l.source.Rules, l.bySourceRules(client)
	}
	switch {
	case rules == nil && l.address.IsLoopback():
		return nil
	case rules == nil:
		return fatal(cannotConnectNow, "accelproxy admits no client from another machine until it has read the source's pg_hba.conf")
	}
	if l.rule, err = rules.Match(ctx, client); err != nil {
		l.server.config.Logger.Error("cannot judge a client", "client", l.address, "error", err)
		return fatal(cannotConnectNow, "accelproxy cannot apply its access rules; its log has the cause")
	}
	switch {
	case l.rule == nil && l.settings.HBA == nil && l.address.IsLoopback() && l.onlyOpenSocket():
		// Its local rules will judge the client, who could as well have used the socket.
	case l.rule == nil && client.Physical:
		return refuse("", "no pg_hba.conf entry for replication connection from %s", describeClient(client))
	case l.rule == nil && l.settings.TLS == nil:
		return refuse(offerTLS, "no pg_hba.conf entry for %s", describeClient(client))
	case l.rule == nil:
		return refuse("", "no pg_hba.conf entry for %s", describeClient(client))
	case l.rule.Method == "reject" && client.Physical:
		return refuse("", "pg_hba.conf rejects replication connection for %s", describeClient(client))
	case l.rule.Method == "reject":
		return refuse("", "pg_hba.conf rejects connection for %s", describeClient(client))
	case l.rule.NeedsCertificate():
		return refuse(connectDirectly, "pg_hba.conf asks for a client certificate, which accelproxy cannot pass on")
	case challenges[l.rule.Method] == nil:
		return refuse(connectDirectly, "pg_hba.conf asks for %s authentication, which accelproxy cannot pass on", l.rule.Method)
	}
	return nil
}

// onlyOpenSocket reports whether the source serves this machine's users by its Unix socket alone.
func (l *login) onlyOpenSocket() bool {
	route := l.source.Routes[0]
	return route.Network == "unix" && !l.source.Loopback && openToAll(route.Address)
}

const connectDirectly = "Give this client a rule that asks for a password, or connect to PostgreSQL directly."

// describeClient uses PostgreSQL's words.
func describeClient(c hba.Connection) string {
	database, encryption := fmt.Sprintf(`database "%s", `, c.Database), "no encryption"
	if c.Physical {
		database = ""
	}
	if c.TLS {
		encryption = "SSL encryption"
	}
	return fmt.Sprintf(`host "%s", user "%s", %s%s`, c.Address, c.User, database, encryption)
}

// checkChallenge judges the source's first request. The source chose it by the proxy's address, socket and
// identity, so it may ask less than the client's own rule does.
func (l *login) checkChallenge(ctx context.Context, request int64) error {
	if !slices.Contains(challenges["trust"], request) {
		return errGSS
	}
	own, err := l.proxyRule(ctx)
	if err != nil {
		l.server.config.Logger.Warn("cannot tell which of the source's rules applies to the proxy", "error", err)
	}
	if l.rule != nil && (!slices.Contains(challenges[l.rule.Method], request) || l.settings.HBA == nil && !sameCheck(l.rule, own)) {
		return refuse("In the source's pg_hba.conf, give this role the same method at the proxy's address. "+overTCP,
			"pg_hba.conf asks this client for %s authentication, and the source does not ask that of accelproxy's connection", l.rule.Method)
	}
	if request != pgproto3.AuthTypeOk {
		return nil
	}
	if err := l.trustsAnyone(own); err != nil {
		return refuse(overTCP+" If the source's rule is trust, let the service role see that: grant it EXECUTE on pg_hba_file_rules().",
			"the source asked for no password, and accelproxy does not lend its own identity to a client: %v", err)
	}
	return nil
}

const overTCP = "Have --source reach PostgreSQL over TCP, under a rule that asks for a password."

// proxyRule is the source's rule for the connection that the proxy has made for this client, if it is known.
func (l *login) proxyRule(ctx context.Context) (*hba.Rule, error) {
	address := upstream.AddressOf(l.backend.Conn().LocalAddr())
	if l.source.Own != l.source.Proxy {
		address = l.source.Proxy // The way leads through NAT or a tunnel.
	}
	return l.source.Rules.Match(ctx, l.bySourceRules(l.connection(ctx, address, l.backend.TLS() != nil)))
}

// sameCheck reports whether both rules have the same authority check a password.
func sameCheck(client, proxy *hba.Rule) bool {
	switch {
	case client.Method == "trust":
		return true
	case proxy == nil:
		return false
	case slices.Contains(rolePasswords, client.Method):
		return slices.Contains(rolePasswords, proxy.Method)
	}
	return client.Method == proxy.Method && slices.Equal(client.Options, proxy.Options)
}

// trustsAnyone says why a login without a password may rest on who the proxy is. The protocol does not tell
// trust from peer or ident.
func (l *login) trustsAnyone(own *hba.Rule) error {
	switch socket := l.route.Network == "unix"; {
	case own != nil && own.Method != "trust":
		return fmt.Errorf("the source admits the proxy by %s", own.Method)
	case own == nil && socket:
		return errors.New("on its Unix socket the source may admit the proxy by peer")
	case own == nil && mayRunIdent():
		return errors.New("this machine runs an ident server, so the source may admit the proxy by ident")
	case socket && !l.source.Loopback && !openToAll(l.route.Address):
		return errors.New("the source's Unix socket is closed to other users")
	}
	return nil
}
