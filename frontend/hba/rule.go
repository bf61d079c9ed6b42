// Package hba reads rules in the format of pg_hba.conf, and finds the one that applies to a connection.
package hba

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

var (
	types   = []string{"local", "host", "hostssl", "hostnossl", "hostgssenc", "hostnogssenc"}
	methods = []string{"trust", "reject", "scram-sha-256", "md5", "password", "gss", "sspi", "ident", "peer", "ldap", "radius", "cert", "pam", "bsd", "oauth"}
)

// Rules are tried in order.
type Rules []Rule

// Rule is one record.
type Rule struct {
	// Place names the file and the line.
	Place  string
	Method string
	// Options are name=value pairs. They can hold passwords.
	Options []string

	kind             string
	databases, users []token
	// host is a keyword or a host name. If it is empty, network applies.
	host    token
	network net.IPNet
}

// token is a name. Quotes keep it from being a keyword.
type token struct {
	text    string
	quoted  bool
	pattern *regexp.Regexp
}

func (t token) is(keyword string) bool { return !t.quoted && t.text == keyword }

// NeedsCertificate reports whether the client must present one.
func (r *Rule) NeedsCertificate() bool {
	return r.Method == "cert" || slices.ContainsFunc(r.Options, func(option string) bool { return strings.HasPrefix(option, "clientcert=") })
}

// record is the fields of a rule that have yet to be read. Each is a list.
type record [][]token

func (r *record) list(what string) ([]token, error) {
	if len(*r) == 0 {
		return nil, fmt.Errorf("the line ends before the %s", what)
	}
	field := (*r)[0]
	*r = (*r)[1:]
	return field, nil
}

func (r *record) one(what string) (token, error) {
	field, err := r.list(what)
	if err != nil {
		return token{}, err
	}
	if len(field) != 1 {
		return token{}, fmt.Errorf("only one %s can be given", what)
	}
	return field[0], nil
}

func (r *record) keyword(what string, known []string) (string, error) {
	word, err := r.one(what)
	if err == nil && !slices.Contains(known, word.text) {
		err = fmt.Errorf("invalid %s %q: use one of %s", what, word.text, strings.Join(known, ", "))
	}
	return word.text, err
}

// names compiles those that begin with a slash, if patterns is set.
func (r *record) names(what string, patterns bool) ([]token, error) {
	names, err := r.list(what)
	for i, name := range names {
		if expression, is := strings.CutPrefix(name.text, "/"); is && patterns && err == nil {
			names[i].pattern, err = regexp.Compile(expression)
		}
	}
	return names, err
}

func (r *record) address() (host token, network net.IPNet, err error) {
	if host, err = r.one("address"); err != nil {
		return host, network, err
	}
	if strings.Contains(host.text, "/") {
		prefix, err := netip.ParsePrefix(host.text)
		return token{}, net.IPNet{IP: prefix.Addr().AsSlice(), Mask: net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen())}, err
	}
	address, err := netip.ParseAddr(host.text)
	if err != nil {
		return host, network, nil
	}
	text, _ := r.one("netmask")
	mask, err := netip.ParseAddr(text.text)
	if err != nil || mask.BitLen() != address.BitLen() {
		return host, network, fmt.Errorf("the address %s needs a netmask, as in %[1]s/%d", address, address.BitLen())
	}
	return token{}, net.IPNet{IP: address.AsSlice(), Mask: mask.AsSlice()}, nil
}

func (r record) rule(place string, patterns bool) (rule Rule, err error) {
	rule.Place = place
	if rule.kind, err = r.keyword("connection type", types); err != nil {
		return rule, err
	}
	if rule.databases, err = r.names("database", patterns); err != nil {
		return rule, err
	}
	if rule.users, err = r.names("role", patterns); err != nil {
		return rule, err
	}
	if rule.kind != "local" {
		if rule.host, rule.network, err = r.address(); err != nil {
			return rule, err
		}
	}
	if rule.Method, err = r.keyword("authentication method", methods); err != nil {
		return rule, err
	}
	for _, option := range slices.Concat(r...) {
		if !strings.Contains(option.text, "=") {
			return rule, errors.New("an option after the method is not in the form name=value")
		}
		rule.Options = append(rule.Options, option.text)
	}
	return rule, nil
}

// Row is a row of pg_hba_file_rules.
type Row struct {
	Line      int      `json:"line_number"`
	Type      string   `json:"type"`
	Databases []string `json:"database"`
	Users     []string `json:"user_name"`
	Address   string   `json:"address"`
	Netmask   string   `json:"netmask"`
	Method    string   `json:"auth_method"`
	Options   []string `json:"options"`
	Error     string   `json:"error"`
}

// FromRows reads a server's rules. Names can be regular expressions from PostgreSQL 16 on.
func FromRows(rows []Row, serverVersion int) (Rules, error) {
	rules := Rules{}
	for _, row := range rows {
		place := fmt.Sprintf("the source's pg_hba.conf, line %d", row.Line)
		if row.Error != "" || row.Type == "" {
			return nil, fmt.Errorf("%s is invalid: %s", place, row.Error)
		}
		var fields record
		for _, texts := range [][]string{{row.Type}, row.Databases, row.Users, {row.Address}, {row.Netmask}, {row.Method}, row.Options} {
			var field []token
			for _, text := range texts {
				if text != "" {
					field = append(field, token{text: text})
				}
			}
			if field != nil {
				fields = append(fields, field)
			}
		}
		rule, err := fields.rule(place, serverVersion >= 160000)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", place, err)
		}
		rules = append(rules, rule)
	}
	return rules, nil
}
