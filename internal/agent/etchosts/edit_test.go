package etchosts

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
)

const (
	testName = "apiserver.cluster.local"
	ourLine  = "10.103.97.2 apiserver.cluster.local # managed by slipway\n"
)

var testAddr = netip.MustParseAddr("10.103.97.2")

var examples = []struct{ name, before, after string }{
	{"empty file", "", ourLine},
	{"comments and CRLF", "# mine\r\n127.0.0.1\tlocalhost\r\n", "# mine\r\n127.0.0.1\tlocalhost\r\n" + ourLine},
	{"unterminated last line", "::1 a\n10.0.0.1 b", "::1 a\n" + ourLine + "10.0.0.1 b"},
	{"rival line", "127.0.0.1 APIserver.cluster.local.\n", "#hidden by slipway# 127.0.0.1 APIserver.cluster.local.\n" + ourLine},
	{
		"rival line with other names", "10.0.0.1 a apiserver.cluster.local b # why\n",
		"10.0.0.1 a b # managed by slipway\n#hidden by slipway# 10.0.0.1 a apiserver.cluster.local b # why\n" + ourLine,
	},
	{
		"name in a comment or a longer name", "::1 apiserver.cluster.local.example # apiserver.cluster.local\n",
		"::1 apiserver.cluster.local.example # apiserver.cluster.local\n" + ourLine,
	},
}

func TestEntryIsAddedAndRemovedWithoutLosingAByte(t *testing.T) {
	for _, example := range examples {
		t.Run(example.name, func(t *testing.T) {
			if got := withEntries(example.before, Entry{testName, testAddr}); got != example.after {
				t.Errorf("added: got %q, want %q", got, example.after)
			}
			if got := withoutEntry(example.after); got != example.before {
				t.Errorf("removed: got %q, want %q", got, example.before)
			}
		})
	}
}

func TestLinesAddedAfterOursDoNotMoveIt(t *testing.T) {
	content := ourLine + "10.0.0.1 later\n"
	if got := withEntries(content, Entry{testName, testAddr}); got != content {
		t.Errorf("got %q, want %q", got, content)
	}
}

func FuzzEntryWinsAndIsReversible(f *testing.F) {
	for _, example := range examples {
		f.Add(example.before)
		f.Add(example.after + example.after)
	}
	f.Add("\xff\x00\r" + hiddenPrefix + hiddenPrefix + ownSuffix)
	f.Fuzz(func(t *testing.T, content string) {
		users := withoutEntry(content)
		if !strings.Contains(content, "slipway") && users != content {
			t.Fatalf("removal changed a file that we never edited: %q", users)
		}
		edited := withEntries(withEntries(content, Entry{testName, netip.MustParseAddr("fd00::1")}, Entry{"second.example", testAddr}), Entry{testName, testAddr})
		if got := resolve(edited, testName); !slices.Equal(got, []string{testAddr.String()}) {
			t.Errorf("%q resolves the name to %q", edited, got)
		}
		if got, want := resolve(edited, "a"), resolve(users, "a"); !slices.Equal(got, want) {
			t.Errorf("%q resolves another name to %q, want %q", edited, got, want)
		}
		if again := withEntries(edited, Entry{testName, testAddr}); again != edited {
			t.Errorf("a second edit turned %q into %q", edited, again)
		}
		if restored := withoutEntry(edited); restored != users {
			t.Errorf("removal gave %q, want %q", restored, users)
		}
	})
}

func resolve(content, name string) []string {
	var addresses []string
	for line := range strings.Lines(content) {
		fields := strings.Fields(strings.Split(line, "#")[0])
		for i, field := range fields {
			if i > 0 && strings.ToLower(strings.TrimSuffix(field, ".")) == name {
				addresses = append(addresses, fields[0])
			}
		}
	}
	return addresses
}
