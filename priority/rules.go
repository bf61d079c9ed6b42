package priority

import (
	"cmp"
	"fmt"
	"net/netip"
	"path"
	"strings"
)

// Rule classifies the connections that meet all of its conditions. An empty condition always holds.
type Rule struct {
	// Role, Database and Application are names, in which * and ? are wildcards.
	Role        string  `toml:"role"`
	Database    string  `toml:"database"`
	Application string  `toml:"application_name"`
	Address     Network `toml:"address"`
	// Importance is what a connection starts with. It may raise that up to Ceiling, if one is given.
	Importance Importance `toml:"importance"`
	Ceiling    Importance `toml:"max_importance"`
}

// Network is a range of client addresses.
type Network struct{ prefix netip.Prefix }

// UnmarshalText reads an address or a CIDR range.
func (n *Network) UnmarshalText(text []byte) error {
	given := strings.TrimSpace(string(text))
	if address, err := netip.ParseAddr(given); err == nil {
		n.prefix = netip.PrefixFrom(address.Unmap(), address.Unmap().BitLen())
	} else if n.prefix, err = netip.ParsePrefix(given); err != nil {
		return fmt.Errorf("address %q must be an IP address or a range such as 10.0.0.0/8", text)
	}
	return nil
}

// Rules are tried in order, and the first that matches decides.
type Rules []Rule

// Validate reports a rule that cannot work.
func (rules Rules) Validate() error {
	for i, r := range rules {
		if r.Importance == 0 {
			return fmt.Errorf("priority rule %d needs an importance", i+1)
		}
		if r.Ceiling != 0 && r.Ceiling < r.Importance {
			return fmt.Errorf("priority rule %d: max_importance %s is less important than importance %s", i+1, r.Ceiling, r.Importance)
		}
		for _, pattern := range []string{r.Role, r.Database, r.Application} {
			if _, err := match(pattern, ""); err != nil {
				return fmt.Errorf("priority rule %d: %q: %w", i+1, pattern, err)
			}
		}
	}
	return nil
}

// Class is what the rules give a connection.
type Class struct {
	Default, Ceiling Importance
}

// For classifies a connection. With no rules it may ask for any importance. Where there are rules and none
// matches, it may only lower the default.
func (rules Rules) For(role, database, application string, address netip.Addr) Class {
	if len(rules) == 0 {
		return Class{DefaultImportance, System}
	}
	for _, r := range rules {
		if matches(r.Role, role) && matches(r.Database, database) && matches(r.Application, application) &&
			(!r.Address.prefix.IsValid() || r.Address.prefix.Contains(address.Unmap().WithZone(""))) {
			return Class{r.Importance, max(r.Importance, r.Ceiling)}
		}
	}
	return Class{DefaultImportance, DefaultImportance}
}

// Clamp gives the importance of a connection that asks for one, or with zero, for none.
func (c Class) Clamp(asked Importance) Importance { return min(cmp.Or(asked, c.Default), c.Ceiling) }

func matches(pattern, name string) bool {
	ok, _ := match(pattern, name)
	return ok || pattern == ""
}

// match hides slashes behind a byte that no name holds, since path.Match's wildcards stop at them.
func match(pattern, name string) (bool, error) {
	return path.Match(strings.ReplaceAll(pattern, "/", "\x00"), strings.ReplaceAll(name, "/", "\x00"))
}
