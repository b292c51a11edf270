package kubeadmapi

import "github.com/slipway-k8s/slipway/internal/overlay"

// Overlay merges documents of one kind. A later layer wins. Its lists replace earlier ones,
// except that arguments, variables and volumes replace only those of the same name.
func Overlay(layers ...[]byte) ([]byte, error) {
	return overlay.ByName{"extraArgs", "kubeletExtraArgs", "extraEnvs", "extraVolumes"}.Merge(layers...)
}
