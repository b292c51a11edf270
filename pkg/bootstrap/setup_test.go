package bootstrap

import (
	"bytes"
	"debug/elf"
	encoding "encoding/binary"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/slipway-k8s/slipway/internal/agent/binary"
	"github.com/slipway-k8s/slipway/internal/agent/config"
	"github.com/slipway-k8s/slipway/internal/agent/protocol"
	"github.com/slipway-k8s/slipway/internal/image"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/pkg/checker"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

func setup() Setup {
	layers := []image.Layer{
		{Name: "etcd", Digest: "sha256:1", Kind: image.KindContainer, MastersOnly: true},
		{Name: "pause", Digest: "sha256:2", Kind: image.KindContainer},
		{Name: "kubelet", Digest: "sha256:3", Kind: image.KindFiles},
		{Name: "etcdctl", Digest: "sha256:4", Kind: image.KindFiles, MastersOnly: true},
	}
	return Setup{
		Cluster: &clusterfile.Cluster{VIP: netip.MustParseAddr("10.103.97.2"), APIPort: 6443, Network: clusterfile.NetworkDefault},
		Record:  &state.Record{Images: []image.Image{{Arch: "amd64", PauseImage: "registry.k8s.io/pause:3.10", Layers: layers}}},
	}
}

func claimed(role clusterfile.Role) *checker.Host {
	return &checker.Host{
		Host:  clusterfile.Host{IP: netip.MustParseAddr("192.168.0.9"), Role: role},
		Facts: &checker.Facts{Hostname: "nine", Arch: "amd64", Record: &protocol.Record{Stage: protocol.Claimed}},
	}
}

func TestOnlyMastersGetTheirLayersAndProgramsComeFirst(t *testing.T) {
	for role, want := range map[clusterfile.Role][]string{
		clusterfile.Master: {"kubelet", "etcdctl", "etcd", "pause"},
		clusterfile.Node:   {"kubelet", "pause"},
	} {
		var got []string
		for _, layer := range setup().missingLayers(claimed(role)) {
			got = append(got, layer.Name)
		}
		if !slices.Equal(got, want) {
			t.Errorf("a %s gets %q, want %q", role, got, want)
		}
	}
}

// standInAgent is an ELF header beside the test program. Only its digest is used.
func standInAgent(t *testing.T) *binary.Program {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(filepath.Dir(self), "slipway-agent")
	if _, err := os.Stat(path); err != nil {
		header := elf.Header64{Ident: [elf.EI_NIDENT]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Machine: uint16(elf.EM_X86_64), Version: 1}
		var content bytes.Buffer
		_ = encoding.Write(&content, encoding.LittleEndian, header)
		if err := os.WriteFile(path, content.Bytes(), 0o644); err != nil {
			t.Fatal(err)
		}
		defer os.Remove(path)
	}
	agent, err := binary.For("amd64")
	if err != nil {
		t.Fatal(err)
	}
	return agent
}

func joinedWorker(s Setup, agent *binary.Program) *checker.Host {
	host, masters := claimed(clusterfile.Node), []netip.Addr{netip.MustParseAddr("192.168.0.1")}
	facts := host.Facts
	facts.Record.Stage, facts.Record.Agent, facts.Record.Layers = protocol.Joined, agent.Digest, []string{"sha256:2", "sha256:3"}
	facts.AgentConfig = &config.Config{NodeName: "nine", Balancer: &config.Balancer{Masters: masters}}
	for _, service := range []protocol.Start{s.containerdService(host), kubeletService(), s.agentService(host, agent, masters)} {
		facts.Record.SetService(service.Unit, service.Digest)
		facts.ActiveUnits = append(facts.ActiveUnits, service.Unit)
	}
	return host
}

func TestBrokenNamesWhatIsMissingStoppedOrOutOfDate(t *testing.T) {
	agent := standInAgent(t)
	stop := func(facts *checker.Facts, unit string) {
		facts.ActiveUnits = slices.DeleteFunc(facts.ActiveUnits, func(active string) bool { return active == unit })
	}
	for name, want := range map[string]struct {
		change func(Setup, *checker.Facts)
		broken []string
	}{
		"nothing":           {func(Setup, *checker.Facts) {}, nil},
		"a lost layer":      {func(_ Setup, f *checker.Facts) { f.Record.Layers = f.Record.Layers[:1] }, []string{"kubelet"}},
		"a stopped kubelet": {func(_ Setup, f *checker.Facts) { stop(f, protocol.KubeletUnit) }, []string{protocol.KubeletUnit}},
		"a kubelet that is idle before the join": {func(_ Setup, f *checker.Facts) {
			f.Record.Stage = protocol.Claimed
			stop(f, protocol.KubeletUnit)
		}, nil},
		"an older agent":     {func(_ Setup, f *checker.Facts) { f.Record.Agent = "sha256:old" }, []string{protocol.AgentUnit}},
		"an edited balancer": {func(_ Setup, f *checker.Facts) { f.AgentConfig.Balancer.Masters = nil }, []string{protocol.AgentUnit}},
		"older settings":     {func(s Setup, _ *checker.Facts) { s.Record.Images[0].PauseImage += ".1" }, []string{protocol.ContainerdUnit}},
		"a new hostname":     {func(_ Setup, f *checker.Facts) { f.Hostname = "renamed" }, nil},
		"a change of masters": {func(s Setup, _ *checker.Facts) {
			s.Cluster.Hosts = []clusterfile.Host{{IP: netip.MustParseAddr("192.168.0.2"), Role: clusterfile.Master}}
		}, nil},
	} {
		s := setup()
		host := joinedWorker(s, agent)
		want.change(s, host.Facts)
		if got, err := s.Broken(host); err != nil || !slices.Equal(got, want.broken) {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, want.broken)
		}
	}
}

func TestAHostWithNoAgentForItsArchitectureCannotBeJudged(t *testing.T) {
	host := claimed(clusterfile.Node)
	host.Facts.Arch = "riscv64"
	if broken, err := setup().Broken(host); err == nil {
		t.Errorf("got %q", broken)
	}
}
