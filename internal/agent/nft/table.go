//go:build linux

// Package nft keeps nftables tables that belong wholly to the agent.
package nft

import (
	"fmt"
	"log/slog"
	"net/netip"
	"reflect"
	"slices"

	"github.com/google/nftables"
)

// Chain is a base chain that accepts what its rules do not decide.
type Chain struct {
	Name     string
	Type     nftables.ChainType
	Hook     *nftables.ChainHook
	Priority nftables.ChainPriority
	Rules    []Rule
}

// Table is one table of one address family.
type Table struct {
	table *nftables.Table
	// Kernels fill in defaults, each in its own way, so the table is compared with how it
	// read back just after it was written and not with what was sent.
	written  []Chain
	readBack contents
}

type contents struct {
	flags  uint32
	chains []*nftables.Chain
	rules  []*nftables.Rule
}

// NewTable returns the table called name in the address family of addr.
func NewTable(name string, addr netip.Addr) *Table {
	return &Table{table: &nftables.Table{Name: name, Family: family(addr)}}
}

// Sync makes chains the table's whole content, in one transaction, unless they already are.
func (t *Table) Sync(chains []Chain) error {
	if reflect.DeepEqual(chains, t.written) {
		// A table that cannot be read is as good as altered.
		if now, err := t.read(); err == nil && reflect.DeepEqual(now, t.readBack) {
			return nil
		}
	}
	if err := t.replace(chains); err != nil {
		return fmt.Errorf("write nftables table %s: %w", t.table.Name, err)
	}
	slog.Info("wrote nftables table", "table", t.table.Name)
	return nil
}

func (t *Table) replace(chains []Chain) error {
	t.written = nil
	var conn nftables.Conn
	conn.DelTable(conn.AddTable(t.table)) // Deleting a table that is absent would fail.
	conn.AddTable(t.table)
	ruleCount := 0
	for _, c := range chains {
		chain := conn.AddChain(&nftables.Chain{Table: t.table, Name: c.Name, Type: c.Type, Hooknum: c.Hook, Priority: &c.Priority})
		for _, rule := range c.Rules {
			conn.AddRule(&nftables.Rule{Table: t.table, Chain: chain, Exprs: rule})
			ruleCount++
		}
	}
	if err := conn.Flush(); err != nil {
		return err
	}
	readBack, err := t.read()
	if err != nil {
		return err
	}
	if len(readBack.rules) != ruleCount {
		return fmt.Errorf("wrote %d rules but read back %d", ruleCount, len(readBack.rules))
	}
	t.written, t.readBack = chains, readBack
	return nil
}

func (t *Table) read() (contents, error) {
	var conn nftables.Conn
	table, err := conn.ListTableOfFamily(t.table.Name, t.table.Family)
	if err != nil {
		return contents{}, err
	}
	chains, err := conn.ListChainsOfTableFamily(t.table.Family)
	if err != nil {
		return contents{}, err
	}
	found := contents{flags: table.Flags}
	found.chains = slices.DeleteFunc(chains, func(c *nftables.Chain) bool { return c.Table.Name != t.table.Name })
	for _, chain := range found.chains {
		rules, err := conn.GetRules(t.table, chain)
		if err != nil {
			return contents{}, err
		}
		found.rules = append(found.rules, rules...)
	}
	return found, nil
}

// Remove deletes the IPv4 and IPv6 tables called name, if there are any.
func Remove(name string) error {
	var conn nftables.Conn
	tables, err := conn.ListTables()
	if err != nil {
		return fmt.Errorf("list nftables tables: %w", err)
	}
	for _, table := range tables {
		if table.Name == name && (table.Family == nftables.TableFamilyIPv4 || table.Family == nftables.TableFamilyIPv6) {
			conn.DelTable(table)
		}
	}
	if err := conn.Flush(); err != nil {
		return fmt.Errorf("delete nftables table %s: %w", name, err)
	}
	return nil
}

func family(addr netip.Addr) nftables.TableFamily {
	if addr.Is4() {
		return nftables.TableFamilyIPv4
	}
	return nftables.TableFamilyIPv6
}
