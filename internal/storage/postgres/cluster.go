package postgres

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage"
)

var clusters = kube.Kind[cluster]{APIVersion: "postgresql.cnpg.io/v1", Name: "Cluster", Plural: "clusters"}

// CloudNativePG's own names.
const (
	clusterLabel          = "cnpg.io/cluster"
	instanceLabel         = "cnpg.io/instanceName"
	podRoleLabel          = "cnpg.io/podRole"
	claimRoleLabel        = "cnpg.io/pvcRole"
	claimStatusAnnotation = "cnpg.io/pvcStatus"
	podSpecAnnotation     = "cnpg.io/podSpec"
	hibernationAnnotation = "cnpg.io/hibernation"

	dataRole = "PG_DATA"

	phaseHealthy    = "Cluster in healthy state"
	phaseSwitchover = "Switchover in progress"

	required  = "required"
	preferred = "preferred"
)

type cluster struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              clusterSpec   `json:"spec,omitzero"`
	Status            clusterStatus `json:"status,omitzero"`
}

type clusterSpec struct {
	Instances             int                         `json:"instances,omitempty"`
	ImageName             string                      `json:"imageName,omitempty"`
	EnableSuperuserAccess *bool                       `json:"enableSuperuserAccess,omitempty"`
	PrimaryUpdateMethod   string                      `json:"primaryUpdateMethod,omitempty"`
	MaxSyncReplicas       int                         `json:"maxSyncReplicas,omitempty"`
	PostgreSQL            settings                    `json:"postgresql,omitzero"`
	Bootstrap             bootstrap                   `json:"bootstrap,omitzero"`
	Storage               volumeSpec                  `json:"storage,omitzero"`
	Resources             corev1.ResourceRequirements `json:"resources,omitzero"`
	Affinity              affinity                    `json:"affinity,omitzero"`
}

type settings struct {
	Synchronous *synchronous `json:"synchronous,omitempty"`
}

type synchronous struct {
	Method         string `json:"method"`
	Number         int    `json:"number"`
	DataDurability string `json:"dataDurability"`
}

// bootstrap has one of its fields set.
type bootstrap struct {
	InitDB     application `json:"initdb,omitzero"`
	Recovery   application `json:"recovery,omitzero"`
	BaseBackup application `json:"pg_basebackup,omitzero"`
}

type application struct {
	Database string                      `json:"database,omitempty"`
	Owner    string                      `json:"owner,omitempty"`
	Secret   corev1.LocalObjectReference `json:"secret,omitzero"`
}

type volumeSpec struct {
	Size     resource.Quantity                `json:"size,omitzero"`
	Class    string                           `json:"storageClass,omitempty"`
	Resizes  *bool                            `json:"resizeInUseVolumes,omitempty"`
	Template corev1.PersistentVolumeClaimSpec `json:"pvcTemplate,omitzero"`
}

type affinity struct {
	Enabled      *bool                `json:"enablePodAntiAffinity,omitempty"`
	Type         string               `json:"podAntiAffinityType,omitempty"`
	NodeSelector map[string]string    `json:"nodeSelector,omitempty"`
	NodeAffinity *corev1.NodeAffinity `json:"nodeAffinity,omitempty"`
	Tolerations  []corev1.Toleration  `json:"tolerations,omitempty"`
}

type clusterStatus struct {
	Phase                  string `json:"phase,omitempty"`
	PhaseReason            string `json:"phaseReason,omitempty"`
	CurrentPrimary         string `json:"currentPrimary,omitempty"`
	TargetPrimary          string `json:"targetPrimary,omitempty"`
	TargetPrimaryTimestamp string `json:"targetPrimaryTimestamp,omitempty"`

	Instances           int                `json:"instances,omitempty"`
	LatestGeneratedNode int                `json:"latestGeneratedNode,omitempty"`
	Conditions          []metav1.Condition `json:"conditions,omitempty"`
}

func (c *cluster) String() string { return title(c.Namespace, c.Name) }

func (c *cluster) selector() string { return clusterLabel + "=" + c.Name }

func (c *cluster) hibernates() bool { return c.Annotations[hibernationAnnotation] == "on" }

// strict reports whether new pods are refused a node that has an instance.
func (c *cluster) strict() bool {
	return ptr.Deref(c.Spec.Affinity.Enabled, true) && c.Spec.Affinity.Type == required
}

// shuns reports whether a node's taints keep the instances off. Any toleration is trusted to fit.
func (c *cluster) shuns(node storage.Node) bool {
	return node.Tainted && len(c.Spec.Affinity.Tolerations) == 0
}

func (c *cluster) application() application {
	ways := c.Spec.Bootstrap
	app := cmp.Or(ways.Recovery, ways.BaseBackup, ways.InitDB)
	app.Secret.Name = cmp.Or(app.Secret.Name, c.Name+"-app")
	return app
}

func (c *cluster) size() resource.Quantity {
	if c.Spec.Storage.Size.IsZero() {
		return *c.Spec.Storage.Template.Resources.Requests.Storage()
	}
	return c.Spec.Storage.Size
}
