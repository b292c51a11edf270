//go:build linux

package ceph

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/addon"
	"github.com/slipway-k8s/slipway/internal/helm"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/kube/kubetest"
)

// charts stand in for Rook's, with the objects that the provider looks at.
func charts(t *testing.T, version, cephImage string) *addon.Content {
	pack := func(name, template string) []byte {
		var packed bytes.Buffer
		zipped := gzip.NewWriter(&packed)
		archive := tar.NewWriter(zipped)
		for file, text := range map[string]string{"Chart.yaml": fmt.Sprintf("apiVersion: v2\nname: %s\nversion: v%s", name, version), "templates/all.yaml": "# a chart\n" + template} {
			if err := archive.WriteHeader(&tar.Header{Name: name + "/" + file, Mode: 0o644, Size: int64(len(text))}); err != nil {
				t.Fatal(err)
			}
			_, _ = archive.Write([]byte(text))
		}
		archive.Close()
		zipped.Close()
		return packed.Bytes()
	}
	return &addon.Content{Files: map[string][]byte{
		addon.RookChart:        pack("rook-ceph", deploymentYAML(operatorName, "app: rook-ceph-operator", "", "docker.io/rook/ceph:v"+version)),
		addon.CephDriversChart: pack("ceph-csi-drivers", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ .Values.drivers.rbd.name }} }"),
		addon.CephClusterChart: pack("rook-ceph-cluster", "apiVersion: ceph.rook.io/v1\nkind: CephCluster\nmetadata: {name: takes-every-disk}\n---\n"+
			deploymentYAML(toolboxName, "app: rook-ceph-tools", "", cephImage)),
	}}
}

var installCases = cases{
	"a new cluster is planned in full with no API": func(t *testing.T, api *kube.Client) {
		w := newWorld(t, api, 3)
		w.site.API, w.site.Exec = nil, nil
		plan := w.ask(w.Install)
		for _, action := range plan.Actions {
			same(t, action.Bundle, "rook 1.20.6")
		}
		plan.Add(w.ask(w.Sync))
		mentions(t, steps(plan), "install rook 1.20.6", "CSI drivers", "monitors (3)", "give /dev/sdb of node-3", "create CephBlockPool slipway-block", "create StorageClass "+Class)
		var manifests string
		for _, action := range plan.Actions {
			if action.Manifest != nil {
				text, err := action.Manifest(w.ctx)
				w.must(err)
				manifests += text
			}
		}
		mentions(t, manifests, operatorName, "rook-ceph.rbd.csi.ceph.com", testImage, "useAllDevices: false", "useAllNodes: false", "size: 3", "reclaimPolicy: Retain")
		omits(t, manifests, "cleanupPolicy", "takes-every-disk")
		same(t, steps(w.ask(w.Evacuate))+steps(w.ask(w.Remove)), "")
		status, err := w.Status(w.ctx, w.site)
		w.must(err)
		mentions(t, status.Problems, "no CephCluster")
	},
	"an identity that differs from its copy, or is damaged, is refused": func(t *testing.T, api *kube.Client) {
		w := running(t, api, 1)
		for _, c := range []struct{ namespace, name, key, value, refusal string }{
			{defaultNamespace, secretName, "fsid", uuid(7), "differ in fsid"},
			{defaultNamespace, secretName, "ceph-secret", "B" + testKey[1:], "differ in ceph-secret"},
			{defaultNamespace, secretName, "mon-secret", "not a key", "mon-secret is no Ceph key"},
			{"kube-system", copyName, "version", "2", "newer slipway"},
		} {
			set := func(value string) {
				w.must(kube.Secrets.PatchJSON(w.ctx, api, c.namespace, c.name, fmt.Appendf(nil, `{"stringData": {%q: %q}}`, c.key, value)))
			}
			old := string(one(w, kube.Secrets, c.namespace, c.name).Data[c.key])
			set(c.value)
			plan := w.ask(w.Sync)
			mentions(t, plan.Obstacles, c.refusal)
			omits(t, plan, testKey[1:], "not a key")
			set(old)
		}
	},
}

func TestEveryValueExistsInTheChart(t *testing.T) {
	for file, values := range map[string]helm.Values{
		"rook-ceph-v1.20.6.yaml": operatorValues, "rook-ceph-cluster-v1.20.6.yaml": toolboxValues,
	} {
		t.Run(file, func(t *testing.T) {
			text, err := os.ReadFile(kubetest.Shared(t, "chart-values/"+file))
			var known, set object
			if err != nil || yaml.Unmarshal(text, &known) != nil || yaml.Unmarshal(values, &set) != nil || len(set) == 0 {
				t.Fatal("the values cannot be read: ", err)
			}
			same(t, unknownKeys("", set, known), "[]")
		})
	}
}

func unknownKeys(path string, set, known object) (unknown []string) {
	for key, value := range set {
		fallback, exists := known[key]
		if !exists {
			unknown = append(unknown, path+key)
		} else if inner, isObject := value.(object); isObject {
			innerKnown, _ := fallback.(object)
			unknown = append(unknown, unknownKeys(path+key+".", inner, innerKnown)...)
		}
	}
	return unknown
}
