package clusterfile_test

import (
	"errors"
	"flag"
	"net/netip"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/slipway-k8s/slipway/internal/fault"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// TestMain seeds the property tests. -rapid.seed on the command line still wins.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

const (
	// header ends inside spec, and what follows it starts on line 5.
	header = "kind: Cluster\nmetadata: {name: test}\nspec:\n  image: [kubernetes:v1.34.3]\n"
	// minimal is valid, and what follows it starts on line 7.
	minimal = header + "  hosts:\n  - {ips: [10.0.0.1], roles: [master]}\n"
	// What follows these starts on line 9.
	withInit          = minimal + "---\nkind: InitConfiguration\n"
	withConfiguration = minimal + "---\nkind: ClusterConfiguration\n"
	withJoin          = minimal + "---\nkind: JoinConfiguration\n"
	withKubelet       = minimal + "---\nkind: KubeletConfiguration\n"
	withStorage       = minimal + "---\nkind: Storage\n"
	withPostgres      = minimal + "---\nkind: Postgres\n"
)

var sameMeaning = cmp.Options{
	cmpopts.EquateComparable(netip.Addr{}, netip.Prefix{}),
	cmpopts.IgnoreTypes(clusterfile.Position{}),
	cmpopts.IgnoreFields(clusterfile.Cluster{}, "Warnings", "Defaulted"),
}

// failer is what testing.T and rapid.T share.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func parse(t failer, file string) *clusterfile.Cluster {
	t.Helper()
	cluster, err := clusterfile.Parse("f", []byte(file))
	if err != nil {
		t.Fatalf("%v\nin:\n%.2000s", err, file)
	}
	return cluster
}

// refusal returns the lines of the error that the file must give.
func refusal(t failer, file string) []string {
	t.Helper()
	_, err := clusterfile.Parse("f", []byte(file))
	if !errors.Is(err, fault.ErrBadInput) {
		t.Fatalf("got %v, want bad input", err)
	}
	return strings.Split(err.Error(), "\n")
}

func checkRoundTrip(t failer, cluster *clusterfile.Cluster) {
	t.Helper()
	written, err := cluster.Marshal()
	if err != nil {
		t.Fatalf("%v", err)
	}
	if diff := cmp.Diff(cluster, parse(t, string(written)), sameMeaning); diff != "" {
		t.Fatalf("changed by a round trip:\n%s\nthrough:\n%.2000s", diff, written)
	}
}

func checkPrefixes(t failer, got []string, want ...string) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("got %q, want %q", got, want)
	}
	for i := range want {
		if !strings.HasPrefix(got[i], want[i]) {
			t.Fatalf("got %q, want it to start with %q", got[i], want[i])
		}
	}
}

func endpoints(hosts []clusterfile.Host) string {
	var words []string
	for _, host := range hosts {
		words = append(words, host.Endpoint())
	}
	return strings.Join(words, ",")
}
