//go:build linux

package daemon

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/slipway-k8s/slipway/internal/agent/config"
)

func loadConfig(path string) (config.Config, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return config.Config{}, err
	}
	// The version comes first: a newer format need not decode as ours.
	var header struct {
		Version int `json:"version"`
	}
	if err := json.Unmarshal(data, &header); err != nil {
		return config.Config{}, fmt.Errorf("%s: %w", path, err)
	}
	if header.Version != config.Version {
		return config.Config{}, fmt.Errorf("%s has format version %d, but this agent reads version %d", path, header.Version, config.Version)
	}
	var cfg config.Config
	if err := json.Unmarshal(data, &cfg); err != nil {
		return config.Config{}, fmt.Errorf("%s: %w", path, err)
	}
	if err := validate(cfg); err != nil {
		return config.Config{}, fmt.Errorf("%s: %w", path, err)
	}
	return cfg, nil
}

func validate(cfg config.Config) error {
	if cfg.NodeName == "" || !cfg.NodeIP.IsValid() || cfg.APIPort == 0 {
		return errors.New("nodeName, nodeIP and apiPort are required")
	}
	if balancer := cfg.Balancer; balancer != nil {
		if len(balancer.Masters) == 0 {
			return errors.New("the balancer has no masters")
		}
		if balancer.VIP.BitLen() != cfg.NodeIP.BitLen() || balancer.VIP == cfg.NodeIP {
			return fmt.Errorf("the VIP must be another address of the same family as nodeIP %s", cfg.NodeIP)
		}
		for _, master := range balancer.Masters {
			if master.BitLen() != balancer.VIP.BitLen() || master == balancer.VIP {
				return fmt.Errorf("master %s must be another address of the same family as the VIP %s", master, balancer.VIP)
			}
		}
	}
	if cfg.PodNetwork != nil {
		subnets := cfg.PodNetwork.Subnets
		single := len(subnets) == 1 && subnets[0].IsValid()
		dual := len(subnets) == 2 && subnets[0].IsValid() && subnets[1].IsValid() && subnets[0].Addr().Is4() != subnets[1].Addr().Is4()
		if !single && !dual {
			return errors.New("the pod network needs one subnet, or one of each address family")
		}
	}
	return nil
}
