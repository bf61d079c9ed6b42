package main

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"

	"accelproxy/cmd/accelproxy/internal/config"
	"accelproxy/frontend"
	"accelproxy/frontend/hba"
	"accelproxy/internal/budget"
)

type accessFlags struct {
	HBA               string   `group:"Clients" reload:"" name:"hba" placeholder:"FILE" help:"Who may connect, in the format of pg_hba.conf. By default the source's own rules, if its role may read them."`
	ProxyProtocolFrom []string `group:"Clients" reload:"" placeholder:"ADDRESS" help:"Load balancers that name each client by the PROXY protocol, such as 10.0.0.5,10.1.0.0/24."`
}

// settings reads the rules' file.
func (f accessFlags) settings() (settings frontend.Settings, err error) {
	if f.HBA != "" {
		if settings.HBA, err = hba.ReadFile(f.HBA); err != nil {
			return settings, fmt.Errorf("--hba: %w", err)
		}
	}
	for _, text := range f.ProxyProtocolFrom {
		text = strings.TrimSpace(text)
		if address, err := netip.ParseAddr(text); err == nil {
			text = netip.PrefixFrom(address, address.BitLen()).String()
		}
		network, err := netip.ParsePrefix(text)
		if err != nil {
			return settings, fmt.Errorf("--proxy-protocol-from: %q is neither an IP address nor a range such as 10.1.0.0/24", text)
		}
		settings.Balancers = append(settings.Balancers, network)
	}
	return settings, nil
}

type budgetFlags struct {
	ProxyMemory config.Bytes `group:"Clients" reload:"" default:"512MiB" placeholder:"SIZE" help:"The most memory for parsing statements and for sorting and holding results. Past it, the source answers."`
	SpoolSpace  config.Bytes `group:"Clients" reload:"" default:"16GiB" placeholder:"SIZE" help:"The most disk for results that wait in the data folder. Past it, the source answers."`
}

func (f budgetFlags) apply() {
	budget.SetLimits(cmp.Or(int64(f.ProxyMemory), budget.DefaultMemory), cmp.Or(int64(f.SpoolSpace), budget.DefaultDisk))
}
