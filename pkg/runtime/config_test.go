package runtime

import (
	"flag"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	proxy "k8s.io/kube-proxy/config/v1alpha1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/image"
	"github.com/slipway-k8s/slipway/internal/kubeadmapi"
	"github.com/slipway-k8s/slipway/internal/sealos"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/pkg/checker"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

var update = flag.Bool("update", false, "rewrite the golden files; check them with `kubeadm config validate`")

func kubeadmFor(t *testing.T, name string) *Kubeadm {
	t.Helper()
	cluster, err := clusterfile.Load("testdata/" + name + ".Clusterfile")
	if err != nil {
		t.Fatal(err)
	}
	documents, err := kubeadmapi.Read(cluster.Kubeadm.Init, cluster.Kubeadm.Cluster, cluster.Kubeadm.Join)
	if err != nil {
		t.Fatal(err)
	}
	payload := image.Image{Version: "v1.34.3", Arch: "amd64", Repository: "registry.k8s.io", EtcdTag: "3.6.5-0", CoreDNSTag: "v1.12.1"}
	return &Kubeadm{Cluster: cluster, Documents: documents, Record: &state.Record{Images: []image.Image{payload}}, Kernels: []*checker.Facts{{Kernel: "6.1.0-37-amd64"}}}
}

func hostOf(spec clusterfile.Host) *checker.Host {
	return &checker.Host{Host: spec, Facts: &checker.Facts{Hostname: "My-" + string(spec.Role), Arch: "amd64"}}
}

var randomToken = regexp.MustCompile(`token: [a-z0-9]{6}\.[a-z0-9]{16}`)

// configOf is what kubeadm is given on a host.
func configOf(t *testing.T, k *Kubeadm, spec clusterfile.Host) string {
	t.Helper()
	config, err := k.joinConfig(hostOf(spec))
	if spec.Role == clusterfile.Master {
		config, err = k.initConfig(hostOf(spec))
	}
	if err != nil {
		t.Fatal(err)
	}
	return randomToken.ReplaceAllString(string(config), "token: random.0000000000000000")
}

func TestKubeadmIsGivenTheGoldenFiles(t *testing.T) {
	for _, name := range []string{"defaults", "settings"} {
		k := kubeadmFor(t, name)
		for _, role := range []clusterfile.Role{clusterfile.Master, clusterfile.Node} {
			wantGolden(t, "testdata/"+name+"."+string(role)+".yaml", configOf(t, k, k.Cluster.HostsWithRole(role)[0]))
		}
	}
}

func wantGolden(t *testing.T, path, got string) {
	t.Helper()
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if diff := cmp.Diff(string(want), got); err != nil || diff != "" {
		t.Errorf("%s: %v\n%s", path, err, diff)
	}
}

func TestAnOlderKubeadmIsGivenV1beta3(t *testing.T) {
	k := kubeadmFor(t, "settings")
	k.Record = &state.Record{SealosImages: sealos.Set{{Type: sealos.Rootfs, Arch: "amd64", Kubernetes: "v1.27.7"}}}
	for _, role := range []clusterfile.Role{clusterfile.Master, clusterfile.Node} {
		wantGolden(t, "testdata/v1beta3."+string(role)+".yaml", configOf(t, k, k.Cluster.HostsWithRole(role)[0]))
	}
}

func TestKubeProxyGetsAModeThatItsVersionAndTheKernelsHave(t *testing.T) {
	for _, test := range []struct {
		kubernetes string
		ipvs       bool
		want       string
	}{{"v1.27.7", true, "ipvs"}, {"v1.27.7", false, ""}, {"v1.34.3", false, "nftables"}, {"v1.35.0", true, "nftables"}} {
		k := Kubeadm{Record: &state.Record{SealosImages: sealos.Set{{Type: sealos.Rootfs}}}, Kernels: []*checker.Facts{{Kernel: "6.1.0", IPVS: test.ipvs}}}
		if got := k.proxyMode(test.kubernetes); got != test.want {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}

func TestTheUsersSettingsReachKubeadmUnlessTheyAreForced(t *testing.T) {
	k := kubeadmFor(t, "settings")
	for role, settings := range map[clusterfile.Role][]string{
		clusterfile.Master: {
			"bindPort: 7443", "dedicated=control:NoExecute", "audit-log-maxage", "api.example.com", "dnsDomain: shop.internal", "podSubnet: 172.20.0.0/16",
			"dataDir: /data/etcd", "quota-backend-bytes", "maxPods: 250", "memory.available: 500Mi", "mode: ipvs", "10.9.0.0/16",
			"cgroupDriver: systemd", "nodefs.available: 2Gi", k.Cluster.VIP.String() + "/32",
		},
		clusterfile.Node: {"tlsBootstrap: 9m", "spot:PreferNoSchedule,gpu=a100:NoSchedule", `value: "4"`},
	} {
		config := configOf(t, k, k.Cluster.HostsWithRole(role)[0])
		for _, setting := range settings {
			if !strings.Contains(config, setting) {
				t.Errorf("a %s lacks %s", role, setting)
			}
		}
		if found := regexp.MustCompile(`.*(overruled|203\.0\.113).*`).FindAllString(config, -1); found != nil {
			t.Errorf("a %s has %q", role, found)
		}
	}
}

func TestTheClusterConfigurationNamesNoMaster(t *testing.T) {
	for _, name := range []string{"defaults", "settings"} {
		k := kubeadmFor(t, name)
		master := hostOf(k.Cluster.Hosts[0])
		// Starting etcd comes first, and its member list must not linger.
		if _, err := k.initConfig(master, kubeadmapi.Arg{Name: "initial-cluster", Value: "my-master=https://192.168.0.11:2380"}); err != nil {
			t.Fatal(err)
		}
		text, err := yaml.Marshal(k.clusterConfig(master, nil))
		if err != nil || regexp.MustCompile(`192\.168\.0\.|my-master`).Match(text) {
			t.Errorf("%s: %v\n%s", name, err, text)
		}
	}
}

func TestAMasterTakesPodsOnlyIfThereIsNoWorker(t *testing.T) {
	for hosts, taints := range map[int]int{1: 0, 3: 0, 4: 1} {
		k := kubeadmFor(t, "defaults")
		k.Cluster.Hosts = k.Cluster.Hosts[:hosts]
		config, _, _ := strings.Cut(configOf(t, k, k.Cluster.Hosts[0]), "---\n")
		var init kubeadmapi.InitConfiguration
		err := yaml.Unmarshal([]byte(config), &init)
		// kubeadm takes an absent list for its default taint.
		if got := init.NodeRegistration.Taints; err != nil || got == nil || len(got) != taints || strings.Contains(config, "register-with-taints") != (taints > 0) {
			t.Errorf("with %d hosts: %v\n%s", hosts, err, config)
		}
	}
}

func TestKubeProxyIsSetUpForTheLeastCapableKernel(t *testing.T) {
	for _, want := range []struct {
		facts checker.Facts
		mode  proxy.ProxyMode
	}{
		{checker.Facts{Kernel: "5.13.0"}, "nftables"},
		{checker.Facts{Kernel: "5.4.0-200-generic"}, ""},
		{checker.Facts{Kernel: "unknown"}, ""},
		{checker.Facts{Kernel: "6.8.0", ConntrackFixed: true}, "nftables"},
	} {
		k := kubeadmFor(t, "defaults")
		k.Kernels = append(k.Kernels, &want.facts)
		text, err := k.proxyConfig("v1.34.3")
		var got proxy.KubeProxyConfiguration
		if err != nil || yaml.Unmarshal(text, &got) != nil || got.Mode != want.mode || (got.Conntrack.MaxPerCore != nil) != want.facts.ConntrackFixed ||
			!slices.Contains(got.IPVS.ExcludeCIDRs, k.Cluster.VIP.String()+"/32") {
			t.Errorf("%s: %v\n%s", want.facts.Kernel, err, text)
		}
	}
}
