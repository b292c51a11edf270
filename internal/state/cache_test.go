package state

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// homeWithDemo remembers a cluster called demo, whose password was given inline.
func homeWithDemo(t *testing.T) (Home, *clusterfile.Cluster) {
	t.Setenv(SiteVariable, "")
	t.Setenv(HomeVariable, filepath.Join(t.TempDir(), "home"))
	home, err := OpenHome("")
	check(t, err)
	cluster, err := clusterfile.Parse("Clusterfile", []byte(`apiVersion: apps.sealos.io/v1beta1
kind: Cluster
metadata: {name: demo}
spec:
  image: ["kubernetes:v1.34.3"]
  ssh: {passwd: "it's secret"}
  hosts: [{ips: [192.168.1.1], roles: [master]}]
`))
	check(t, err)
	check(t, home.Remember("one", cluster))
	return home, cluster
}

func TestAClusterIsRecalledWithItsPasswordUntilForgotten(t *testing.T) {
	home, _ := homeWithDemo(t)
	id, cluster, err := home.Recall("demo")
	check(t, err)
	if id != "one" || cluster.Hosts[0].SSH.Password.Inline != "it's secret" {
		t.Errorf("got %s: %+v", id, cluster)
	}
	check(t, home.Forget("demo"))
	if _, cluster, err := home.Recall("demo"); cluster != nil || err != nil {
		t.Errorf("got %+v, %v", cluster, err)
	}
}

func TestSecretsAreWrittenForTheOwnerAlone(t *testing.T) {
	home, cluster := homeWithDemo(t)
	check(t, os.Chmod(home.cachePath("demo"), 0o644))
	check(t, home.Remember("one", cluster))
	check(t, home.SaveKubeconfig("demo", []byte("key")))
	for path, want := range map[string]fs.FileMode{home.root: 0o700, home.cachePath("demo"): 0o600, home.KubeconfigPath("demo"): 0o600} {
		info, err := os.Stat(path)
		check(t, err)
		if info.Mode().Perm() != want {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
	}
}

func TestACacheFromALaterReleaseIsRefused(t *testing.T) {
	home, _ := homeWithDemo(t)
	check(t, os.WriteFile(home.cachePath("demo"), []byte(`{"version": 2}`), 0o600))
	if _, _, err := home.Recall("demo"); err == nil || !strings.Contains(err.Error(), "use a newer slipway") {
		t.Errorf("got %v", err)
	}
}

func TestWhatIsNotANameReachesNoCluster(t *testing.T) {
	home, _ := homeWithDemo(t)
	check(t, os.WriteFile(home.clusterDir(".DS_Store"), nil, 0o600))
	for _, name := range []string{"", ".", "..", "/", "other/../demo"} {
		if _, cluster, err := home.Recall(name); cluster != nil || err != nil {
			t.Errorf("%q recalls %+v, %v", name, cluster, err)
		}
		check(t, home.Forget(name))
		if names := home.ClusterNames(); !slices.Equal(names, []string{"demo"}) {
			t.Fatalf("after forgetting %q the home has %q", name, names)
		}
	}
}

func TestASiteSharesOnlyTheImages(t *testing.T) {
	home, _ := homeWithDemo(t)
	t.Setenv(SiteVariable, "lab-demo")
	site, err := OpenHome("")
	check(t, err)
	if site.ImageDir() != home.ImageDir() || site.KnownHosts() == home.KnownHosts() || len(site.ClusterNames()) > 0 {
		t.Errorf("the site is %+v, with clusters %q", site, site.ClusterNames())
	}
}
