package ceph

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/helm"
)

// Only named devices reach Rook, so a loop device among them is meant.
var operatorValues = helm.Values(`{"allowLoopDevices": true}`)

// Of the cluster chart only the toolbox is used, which also tells the Ceph image that goes with this Rook.
var toolboxValues = helm.Values(`{"toolbox": {"enabled": true}}`)

type driver struct {
	Enabled    bool   `json:"enabled"`
	Name       string `json:"name,omitempty"`
	NodePlugin plugin `json:"nodePlugin,omitzero"`
}

type plugin struct {
	PriorityClassName string              `json:"priorityClassName"`
	Tolerations       []corev1.Toleration `json:"tolerations"`
}

const (
	blockDriver      = ".rbd.csi.ceph.com"
	filesystemDriver = ".cephfs.csi.ceph.com"
	nodeCritical     = "system-node-critical"
	clusterCritical  = "system-cluster-critical"
)

func driverValues() helm.Values {
	var values struct {
		OperatorConfig struct {
			Namespace string `json:"namespace"`
			Defaults  struct {
				ImageSet struct {
					Name string `json:"name"`
				} `json:"imageSet"`
			} `json:"driverSpecDefaults"`
		} `json:"operatorConfig"`
		Drivers map[string]driver `json:"drivers"`
	}
	enabled := func(suffix string) driver {
		// A pod that tolerates a taint must find the driver on that node too.
		everywhere := []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		return driver{true, defaultNamespace + suffix, plugin{nodeCritical, everywhere}}
	}
	values.OperatorConfig.Namespace = defaultNamespace
	values.OperatorConfig.Defaults.ImageSet.Name = "rook-csi-operator-image-set-configmap"
	values.Drivers = map[string]driver{"rbd": enabled(blockDriver), "cephfs": enabled(filesystemDriver), "nfs": {}, "nvmeof": {}}
	return helm.ValuesOf(values)
}
