package clusterfile_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/fault"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

func TestAFileOfExactlyTheLimitLoadsAndOneByteMoreDoesNot(t *testing.T) {
	file := minimal + "#" + strings.Repeat("x", 8<<20-len(minimal)-1)
	parse(t, file)
	checkPrefixes(t, refusal(t, file+"x"), "f: a Clusterfile may be at most 8 MiB")
}

func TestAnEndlessPipeIsRefused(t *testing.T) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	go func() {
		defer writer.Close()
		for chunk := make([]byte, 1<<16); ; {
			if _, err := writer.Write(chunk); err != nil {
				return
			}
		}
	}()
	_, err = clusterfile.Load(fmt.Sprintf("/dev/fd/%d", reader.Fd()))
	if !errors.Is(err, fault.ErrBadInput) || !strings.Contains(err.Error(), "at most 8 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestAliasBombsAreRefusedEvenWhereTheyWouldBeIgnored(t *testing.T) {
	for _, level := range []string{"  k%d: &a%[1]d [*a%[2]d, *a%[2]d]\n", "  k%d: &a%[1]d {<<: [*a%[2]d, *a%[2]d]}\n"} {
		file := minimal + "status:\n  k0: &a0 {a: b}\n"
		for i := 1; i < 80; i++ {
			file += fmt.Sprintf(level, i, i-1)
		}
		if got := refusal(t, file); len(got) != 1 || !strings.HasSuffix(got[0], "aliases expand to more than 32 MiB") {
			t.Errorf("got %q", got)
		}
	}
}

func TestHugeMappingsAndDeepNestingAreRefused(t *testing.T) {
	checkPrefixes(t, refusal(t, minimal+"status: {"+strings.Repeat("a: b, ", 1001)+"}"), "f:7: a mapping has more than 1000 keys")
	checkPrefixes(t, refusal(t, minimal+"status: "+strings.Repeat("[", 101)+strings.Repeat("]", 101)), "f:7: values are nested more than 100 deep")
}

// manyHosts gives each host a group of its own, the slowest way to write them.
func manyHosts(count int) string {
	var file strings.Builder
	file.WriteString(minimal)
	for i := 1; i < count; i++ {
		fmt.Fprintf(&file, "  - {ips: [10.1.%d.%d], roles: [node], labels: {id: n%d}}\n", i/250, i%250+1, i)
	}
	return file.String()
}

func TestTheHostLimitIsExact(t *testing.T) {
	if got := len(parse(t, manyHosts(5000)).Hosts); got != 5000 {
		t.Errorf("got %d hosts", got)
	}
	checkPrefixes(t, refusal(t, manyHosts(5002)), `f:5006: "10.1.20.1" goes past the limit: a cluster may have at most 5000 hosts`)
	checkPrefixes(t, refusal(t, minimal+"  - {ips: ['fd00::/8'], roles: [node]}\n"), `f:7: "fd00::/8" goes past the limit`)
}

func TestAFloodOfErrorsIsCutShort(t *testing.T) {
	got := refusal(t, minimal+"  - {ips: [10.1.0.0/24, 10.1.0.0/24], roles: [node]}\n")
	if len(got) != 101 || got[100] != "f: and 154 more" {
		t.Errorf("got %d lines, ending in %q", len(got), got[len(got)-1])
	}
}

func BenchmarkParse(b *testing.B) {
	for _, hosts := range []int{500, 5000} {
		b.Run(fmt.Sprint(hosts), func(b *testing.B) {
			for file := manyHosts(hosts); b.Loop(); {
				parse(b, file)
			}
		})
	}
}
