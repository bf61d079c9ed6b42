package hba

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
)

// Connection is what rules choose by.
type Connection struct {
	// Address is the zero value on a Unix socket.
	Address        netip.Addr
	TLS            bool
	User, Database string
	// Physical is set for physical replication, which names no database.
	Physical bool
	// Roles returns the user's roles, itself included. It is called only where a rule needs them.
	Roles func() ([]string, error)
	// Server is the address of the rules' own machine, for samehost and samenet. The zero value means this one.
	Server netip.Addr
}

// Match returns the first rule that applies, or nil. After an error it is unknown which one does.
func (rules Rules) Match(ctx context.Context, c Connection) (*Rule, error) {
	for i := range rules {
		rule := &rules[i]
		matches, err := rule.matchesType(c), error(nil)
		if matches {
			matches, err = anyOf(rule.databases, c.isDatabase)
		}
		if matches {
			matches, err = anyOf(rule.users, c.isUser)
		}
		if matches && rule.kind != "local" {
			matches, err = rule.matchesAddress(ctx, c)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", rule.Place, err)
		}
		if matches {
			return rule, nil
		}
	}
	return nil, nil
}

func (r *Rule) matchesType(c Connection) bool {
	if !c.Address.IsValid() {
		return r.kind == "local"
	}
	return r.kind == "host" || r.kind == "hostnogssenc" || r.kind == "hostssl" && c.TLS || r.kind == "hostnossl" && !c.TLS
}

func anyOf(names []token, matches func(token) (bool, error)) (bool, error) {
	for _, name := range names {
		if found, err := matches(name); found || err != nil {
			return found, err
		}
	}
	return false, nil
}

func (t token) names(name string) bool {
	if t.pattern != nil {
		return t.pattern.MatchString(name)
	}
	return t.text == name
}

func (c Connection) isDatabase(t token) (bool, error) {
	switch {
	case c.Physical || t.is("replication"):
		return c.Physical && t.is("replication"), nil
	case t.is("sameuser"):
		return c.Database == c.User, nil
	case t.is("samerole"), t.is("samegroup"):
		return c.isMember(c.Database)
	}
	return t.is("all") || t.names(c.Database), nil
}

func (c Connection) isUser(t token) (bool, error) {
	if role, isGroup := strings.CutPrefix(t.text, "+"); isGroup && !t.quoted {
		return c.isMember(role)
	}
	return t.is("all") || t.names(c.User), nil
}

func (c Connection) isMember(role string) (bool, error) {
	roles, err := c.Roles()
	return slices.Contains(roles, role), err
}

func (r *Rule) matchesAddress(ctx context.Context, c Connection) (bool, error) {
	switch {
	case r.network.IP != nil:
		return len(r.network.IP)*8 == c.Address.BitLen() && r.network.Contains(c.Address.AsSlice()), nil
	case r.host.is("all"):
		return true, nil
	case r.host.is("samehost"), r.host.is("samenet"):
		return c.isNearServer(r.host.is("samenet"))
	}
	return hasName(ctx, c.Address, r.host.text), nil
}

// isNearServer knows another machine's subnet only if this machine shares it.
func (c Connection) isNearServer(subnet bool) (bool, error) {
	if c.Server.IsValid() && (!subnet || c.Address == c.Server) {
		return c.Address == c.Server, nil
	}
	interfaces, err := net.InterfaceAddrs()
	known := !c.Server.IsValid()
	for _, own := range interfaces {
		network, ok := own.(*net.IPNet)
		if !ok || c.Server.IsValid() && !network.Contains(c.Server.AsSlice()) {
			continue
		}
		if known = true; network.IP.Equal(c.Address.AsSlice()) || subnet && network.Contains(c.Address.AsSlice()) {
			return true, nil
		}
	}
	if err == nil && !known {
		err = fmt.Errorf("samenet means the subnet of %s, which is unknown here: write it as an address range", c.Server)
	}
	return false, err
}

// hasName checks a name both ways, since whoever owns an address also owns its reverse record.
func hasName(ctx context.Context, address netip.Addr, want string) bool {
	names, _ := net.DefaultResolver.LookupAddr(ctx, address.String()) // As in PostgreSQL, no answer is no match.
	want = strings.ToLower(want)
	return slices.ContainsFunc(names, func(name string) bool {
		short := strings.ToLower(strings.TrimSuffix(name, "."))
		if short != want && (!strings.HasPrefix(want, ".") || !strings.HasSuffix(short, want)) {
			return false
		}
		addresses, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", name)
		return slices.ContainsFunc(addresses, func(a netip.Addr) bool { return a.Unmap() == address })
	})
}
