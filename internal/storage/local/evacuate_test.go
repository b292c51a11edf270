//go:build linux

package local

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/kube/kubetest"
	"github.com/slipway-k8s/slipway/internal/storage"
	"github.com/slipway-k8s/slipway/internal/storage/storagetest"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

func volume(name, rest string) string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: PersistentVolume\nmetadata: {name: %s}\nspec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /data}, %s}\n", name, rest)
}

func claimed(name string) string { return "claimRef: {namespace: default, name: " + name + "}, " }

func tiedTo(nodes string) string {
	return "nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [" + nodes + "]}]}]}}, "
}

func TestOnAnAPIServer(t *testing.T) {
	api := kubetest.Start(t)
	t.Run("volumes that only leaving nodes can mount are guarded", func(t *testing.T) { guardsVolumes(t, api) })
	t.Run("the class becomes the default unless another is", func(t *testing.T) { choosesTheDefault(t, api) })
}

func guardsVolumes(t *testing.T, api *kube.Client) {
	kubetest.Apply(t, api, volume("lone", claimed("lone")+tiedTo("node-1"))+
		volume("shared", claimed("shared")+tiedTo("node-1, node-2"))+
		volume("unused", tiedTo("node-1"))+
		volume("loose", claimed("loose"))+`---
apiVersion: v1
kind: Pod
metadata: {name: user, namespace: default}
spec: {nodeName: node-1, containers: [{name: main, image: none}], volumes: [{name: data, persistentVolumeClaim: {claimName: loose}}]}
`)
	for name, test := range map[string]struct {
		arrange func(*storage.Site)
		lost    string
	}{
		"a host leaves":                {func(*storage.Site) {}, "lone loose"},
		"both hosts of a volume do":    {func(s *storage.Site) { s.Nodes[1].Leaving = true }, "lone loose shared"},
		"a database moves its own":     {func(s *storage.Site) { s.Moved = []string{"default/lone"} }, "loose"},
		"it changes its role":          {func(s *storage.Site) { s.Nodes[0].Returns = true }, ""},
		"it was reinstalled":           {func(s *storage.Site) { s.Nodes[0].Returns, s.Nodes[0].Dead = true, true }, "lone loose"},
		"a host with no volume leaves": {func(s *storage.Site) { s.Nodes[0].Leaving, s.Nodes[2].Leaving = false, true }, ""},
	} {
		site := storagetest.NewSite(t, api, 3, nil)
		site.Nodes[0].Leaving = true
		test.arrange(site)
		report := fmt.Sprint(storagetest.Ask(t, site, New(nil).Evacuate).Losses)
		for _, volume := range []string{"lone", "loose", "shared", "unused"} {
			if strings.Contains(report, volume) != strings.Contains(test.lost, volume) {
				t.Errorf("%s: want %q lost, got %s", name, test.lost, report)
			}
		}
	}
}

func choosesTheDefault(t *testing.T, api *kube.Client) {
	kubetest.Apply(t, api, `{apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: example.test/nfs,
  metadata: {name: theirs, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}}`)
	site := storagetest.NewSite(t, api, 1, nil)
	for _, test := range []struct {
		wanted   *bool
		defaults string
	}{{nil, "theirs"}, {new(true), Class}, {nil, Class}, {new(false), ""}, {nil, Class}} {
		storagetest.Converge(t, site, New(&clusterfile.Storage{DefaultClass: test.wanted}).Sync)
		classes, err := kube.StorageClasses.List(t.Context(), api, "", "")
		defaults := ""
		for _, class := range classes {
			if storage.IsDefault(class) {
				defaults += class.Name
			}
		}
		if err != nil || defaults != test.defaults {
			t.Fatalf("the defaults are %q, want %q (%v)", defaults, test.defaults, err)
		}
	}
}
