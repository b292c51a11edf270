// Package image builds cluster images and keeps them in an OCI image layout on the operator's machine.
package image

// LayerKind says what a host does with a layer.
type LayerKind string

const (
	// KindFiles is a zstd-compressed tar of regular files, with paths relative to /.
	KindFiles LayerKind = "files"
	// KindContainer is an OCI archive of one container image, for `ctr images import`.
	KindContainer LayerKind = "container"
)

// Layer is one blob of an image.
type Layer struct {
	Name        string    `json:"name"`
	Digest      string    `json:"digest"`
	Size        int64     `json:"size"`
	Kind        LayerKind `json:"kind"`
	MastersOnly bool      `json:"mastersOnly,omitempty"`
	// ContainerImage is the full name that a KindContainer layer is imported under.
	ContainerImage string `json:"containerImage,omitempty"`
}

// Image is kubernetes:vX.Y.Z for one architecture.
type Image struct {
	Version string `json:"version"`
	Arch    string `json:"arch"`
	Digest  string `json:"digest,omitempty"`

	// These name the container images in kubeadm's and containerd's configuration.
	// A mirror changes where the images were fetched, never what they are called.
	Repository string `json:"repository"`
	EtcdTag    string `json:"etcdTag"`
	CoreDNSTag string `json:"coreDNSTag"`
	PauseImage string `json:"pauseImage"`

	Layers []Layer `json:"layers"`
}

// Reference is the image's name in a Clusterfile.
func (i *Image) Reference() string { return kubernetesReference(i.Version) }

func kubernetesReference(version string) string { return kubernetesName + ":" + version }
