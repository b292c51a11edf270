//go:build linux

package longhorn

import (
	"os"
	"testing"

	"helm.sh/helm/v4/pkg/chart/common"

	"github.com/slipway-k8s/slipway/internal/addon"
	"github.com/slipway-k8s/slipway/internal/helm/helmtest"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/kube/kubetest"
	"github.com/slipway-k8s/slipway/internal/storage"
	"github.com/slipway-k8s/slipway/internal/storage/storagetest"
)

var installScenarios = scenarios{
	"CRDs alone are no installation":                        crdsAlone,
	"our release goes up one minor version at a time":       upgrades,
	"a failed install resumes":                              failedInstallResumes,
	"an installation of others is adopted, and never taken": adoption,
	"removal names the volumes, and waits for their pods":   removal,
}

// wantVersion has the Clusterfile ask for a version, whose bundle holds a small chart.
func (w *world) wantVersion(version string, more ...string) {
	manager := daemonSet("longhorn-manager", "{{ .Release.Namespace }}", "{{ .Chart.Version }}")
	chart := helmtest.Pack(w.t, "longhorn", version, append(more, manager, helmtest.Hook("pre-delete"))...)
	w.change(func() {
		w.spec.Version = version
		w.site.Bundles = storagetest.NewSite(w.t, nil, 0, &addon.Content{Files: map[string][]byte{addon.LonghornChart: chart}}).Bundles
	})
}

func crdsAlone(t *testing.T, w *world) {
	w.join(1)
	w.join(2)
	mentions(t, storagetest.Details(w.ask(w.Install)), "install longhorn 1.12.1")
	mentions(t, w.report().Problems, "not installed")
	none(t, w.ask(w.Remove).Actions)
	w.set(2, leaving)
	plan := w.ask(New(nil).Evacuate)
	none(t, plan.Actions)
	none(t, plan.Losses)
}

func upgrades(t *testing.T, w *world) {
	w.join(1)
	w.wantVersion("1.10.2")
	install := w.converge(w.Install).Actions[0]
	manifest, err := install.Manifest(t.Context())
	w.must(err)
	mentions(t, manifest, "longhorn-manager:v1.10.2")
	mentions(t, *install.Bundle, "longhorn 1.10.2")

	w.join(2)
	w.round()
	none(t, w.ask(w.Install).Actions)
	for version, refusal := range map[string]string{"1.12.0": "apply a version 1.11.x first", "1.10.1": "cannot go back from 1.10.2", "2.0.0": "cannot skip"} {
		w.wantVersion(version)
		mentions(t, w.ask(w.Install).Obstacles, refusal)
		none(t, w.ask(w.Install).Actions)
	}
	w.wantVersion("1.11.3")
	mentions(t, storagetest.Details(w.converge(w.Install)), "upgrade longhorn from 1.10.2 to 1.11.3")
	w.spec.Longhorn.Path = "/data"
	mentions(t, storagetest.Details(w.converge(w.Install)), "update the settings")
	mentions(t, w.report(), "Version:1.11.3", "Problems:[]")

	w.set(2, down)
	none(t, w.ask(w.Install).Actions)
}

func failedInstallResumes(t *testing.T, w *world) {
	w.join(1)
	w.wantVersion("1.12.1", `{apiVersion: v1, kind: Secret, metadata: {name: Refused_By_The_Server}}`)
	mentions(t, w.do(w.ask(w.Install)), "Refused_By_The_Server")
	w.wantVersion("1.12.1")
	if plan := w.converge(w.Install); len(plan.Actions) != 1 || plan.Actions[0].Bundle == nil {
		t.Errorf("got %q", storagetest.Details(plan))
	}
	mentions(t, w.report(), "Version:1.12.1", "Problems:[]")
}

func adoption(t *testing.T, w *world) {
	w.change(func() { w.namespace = "elsewhere" })
	w.adopt(3)
	w.add(claim{name: "db", on: []int{1, 2, 3}})
	w.spec.Version = "1.13.0"
	plan := w.ask(w.Install)
	none(t, plan.Actions)
	mentions(t, plan.Warnings, "version 1.13.0 is ignored")
	w.converge(w.Sync)
	w.expectCount(3)

	plan = w.converge(w.Remove)
	mentions(t, storagetest.Details(plan), "delete StorageClass longhorn-rwo", "stop the scheduled snapshots", "!uninstall")
	mentions(t, plan.Warnings, "stays")
	w.expectVolume("db", "3: node-1 node-2 node-3")
}

func removal(t *testing.T, w *world) {
	w.join(1)
	w.wantVersion("1.12.1")
	w.converge(w.Install)
	w.converge(w.Sync)
	w.add(claim{name: "db", on: []int{1}}, claim{name: "old", on: []int{1}, detached: true, class: "other"})
	w.apply(`{apiVersion: v1, kind: Pod, metadata: {name: db-0, namespace: shop},
  spec: {containers: [{name: db, image: db}], volumes: [{name: data, persistentVolumeClaim: {claimName: db}}]}}`)
	plan := w.ask(w.Remove)
	mentions(t, plan.Losses, "pv-db (claim shop/db)", "pv-old (claim shop/old)")
	mentions(t, plan.Obstacles, "shop/db-0")

	w.must(kube.Pods.Delete(t.Context(), w.api, "shop", "db-0"))
	plan = w.ask(w.Remove)
	none(t, plan.Obstacles)
	w.must(w.do(plan))
	none(t, w.ask(w.Remove).Actions)
	mentions(t, w.report().Problems, "not installed")
}

func TestANewClusterIsPlannedWithNoAPI(t *testing.T) {
	spec := defaultSpec()
	spec.Longhorn.Backups = s3Backups()
	p, site := New(spec), storagetest.NewSite(t, nil, 3, nil)
	for i := range site.Nodes {
		site.Nodes[i].Joining, site.Nodes[i].Tainted = true, i == 0
	}
	mentions(t, storagetest.Details(storagetest.Ask(t, site, p.Install)), "install longhorn")
	plan := storagetest.Ask(t, site, p.Sync)
	mentions(t, storagetest.Details(plan), "replica count to 2", "create StorageClass longhorn-rwx", "schedule snapshots", "schedule backups", "set the backup target", "!wait")
	mentions(t, plan.Warnings, "no spare copy")
	none(t, storagetest.Ask(t, site, p.Evacuate).Actions)
	none(t, storagetest.Ask(t, site, p.Remove).Actions)
	if _, err := p.Status(t.Context(), site); err != nil {
		t.Error(err)
	}
	site.Nodes = []storage.Node{site.Nodes[0]}
	mentions(t, storagetest.Ask(t, site, p.Install).Obstacles, "every node is tainted")
}

func TestEveryChartValueExistsUpstream(t *testing.T) {
	text, err := os.ReadFile(kubetest.Shared(t, "chart-values/longhorn-v1.12.1.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	upstream, err := common.ReadValues(text)
	if err != nil {
		t.Fatal(err)
	}
	ours, err := common.ReadValues(provider{defaultSpec()}.values())
	if err != nil || len(ours) == 0 {
		t.Fatal(ours, err)
	}
	var compare func(path string, ours, upstream common.Values)
	compare = func(path string, ours, upstream common.Values) {
		for key := range ours {
			if _, exists := upstream[key]; !exists {
				t.Errorf("the chart has no value %s%s", path, key)
			} else if section, err := ours.Table(key); err == nil {
				theirs, _ := upstream.Table(key)
				compare(path+key+".", section, theirs)
			}
		}
	}
	compare("", ours, upstream)
}
