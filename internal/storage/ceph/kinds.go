package ceph

import (
	"encoding/json"
	"maps"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/kube"
)

const rookAPI = "ceph.rook.io/v1"

var (
	clusters        = kube.Kind[cephCluster]{APIVersion: rookAPI, Name: "CephCluster", Plural: "cephclusters"}
	blockPools      = kube.Kind[resource]{APIVersion: rookAPI, Name: "CephBlockPool", Plural: "cephblockpools"}
	filesystems     = kube.Kind[resource]{APIVersion: rookAPI, Name: "CephFilesystem", Plural: "cephfilesystems"}
	subvolumeGroups = kube.Kind[resource]{APIVersion: rookAPI, Name: "CephFilesystemSubVolumeGroup", Plural: "cephfilesystemsubvolumegroups"}
	objectStores    = kube.Kind[resource]{APIVersion: rookAPI, Name: "CephObjectStore", Plural: "cephobjectstores"}
	jobs            = kube.Kind[batchv1.Job]{APIVersion: "batch/v1", Name: "Job", Plural: "jobs"}
	attachments     = kube.Kind[storagev1.VolumeAttachment]{APIVersion: "storage.k8s.io/v1", Name: "VolumeAttachment", Plural: "volumeattachments"}
)

// cephCluster is also a merge patch, so every field is left out unless it is set.
type cephCluster struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              clusterSpec `json:"spec,omitzero"`
	Status            struct {
		Phase   string `json:"phase,omitempty"`
		Message string `json:"message,omitempty"`
		Ceph    struct {
			Details map[string]reportedCheck `json:"details,omitempty"`
		} `json:"ceph,omitzero"`
	} `json:"status,omitzero"`
}

type reportedCheck struct {
	Message  string `json:"message"`
	Severity string `json:"severity"`
}

type clusterSpec struct {
	CephVersion struct {
		Image string `json:"image"`
	} `json:"cephVersion,omitzero"`
	DataDirHostPath string  `json:"dataDirHostPath,omitempty"`
	Mon             daemons `json:"mon,omitzero"`
	Mgr             daemons `json:"mgr,omitzero"`
	Storage         struct {
		UseAllNodes   *bool   `json:"useAllNodes,omitempty"`
		UseAllDevices *bool   `json:"useAllDevices,omitempty"`
		Nodes         []entry `json:"nodes,omitzero"`
	} `json:"storage,omitzero"`
	Placement            map[string]placement `json:"placement,omitempty"`
	PriorityClassNames   map[string]string    `json:"priorityClassNames,omitempty"`
	DisruptionManagement struct {
		ManagePodBudgets bool `json:"managePodBudgets"`
	} `json:"disruptionManagement,omitzero"`
	Security struct {
		Cephx struct {
			CSI struct {
				KeyType string `json:"keyType"`
			} `json:"csi"`
		} `json:"cephx"`
	} `json:"security,omitzero"`
	External struct {
		Enable bool `json:"enable"`
	} `json:"external,omitzero"`
	CleanupPolicy struct {
		Confirmation string `json:"confirmation"`
	} `json:"cleanupPolicy,omitzero"`
}

type daemons struct {
	Count                int  `json:"count"`
	AllowMultiplePerNode bool `json:"allowMultiplePerNode,omitempty"`
}

type placement struct {
	Tolerations     []corev1.Toleration     `json:"tolerations,omitempty"`
	PodAntiAffinity *corev1.PodAntiAffinity `json:"podAntiAffinity,omitempty"`
}

// entry is a node of spec.storage.nodes, or one of its devices. These lists can only be
// written whole, so an entry keeps the fields that Slipway does not know.
type entry map[string]json.RawMessage

func field[T any](e entry, key string) (value T) {
	_ = json.Unmarshal(e[key], &value) // the CRD fixes the types, and an absent field is zero
	return value
}

func with[T string | bool | []entry](e entry, key string, value T) entry {
	changed := entry{}
	maps.Copy(changed, e)
	changed[key], _ = json.Marshal(value)
	return changed
}

func (e entry) name() string     { return field[string](e, "name") }
func (e entry) devices() []entry { return field[[]entry](e, "devices") }

// resource is a block pool, a filesystem or a subvolume group.
type resource struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              resourceSpec `json:"spec,omitzero"`
	Status            struct {
		Phase string `json:"phase"`
	} `json:"status,omitzero"`
}

type resourceSpec struct {
	poolSpec
	MetadataPool               poolSpec       `json:"metadataPool,omitzero"`
	DataPools                  []poolSpec     `json:"dataPools,omitempty"`
	MetadataServer             metadataServer `json:"metadataServer,omitzero"`
	PreserveFilesystemOnDelete *bool          `json:"preserveFilesystemOnDelete,omitempty"`
	FilesystemName             string         `json:"filesystemName,omitempty"`
}

type poolSpec struct {
	Name          string     `json:"name,omitempty"`
	FailureDomain string     `json:"failureDomain,omitempty"`
	Replicated    replicated `json:"replicated,omitzero"`
}

type replicated struct {
	Size int `json:"size"`
}

type metadataServer struct {
	ActiveCount   int       `json:"activeCount"`
	ActiveStandby bool      `json:"activeStandby"`
	Placement     placement `json:"placement"`
}
