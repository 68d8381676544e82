# Bakes an Amazon Linux 2023 node image:
#
#   make package
#   packer init packaging/packer/al2023.pkr.hcl
#   packer build -var region=us-west-2 -var package=dist/nodeagent-0.1.0-1.x86_64.rpm packaging/packer/al2023.pkr.hcl

packer {
  required_plugins {
    amazon = {
      source  = "github.com/hashicorp/amazon"
      version = "~> 1.3"
    }
  }
}

variable "region" {
  type = string
}

variable "package" {
  type        = string
  description = "The nodeagent rpm for this architecture."
}

variable "kubernetes" {
  type        = string
  description = "The cluster's minor version."
  default     = "1.34"
}

variable "architecture" {
  type        = string
  description = "x86_64 or arm64."
  default     = "x86_64"
}

source "amazon-ebs" "node" {
  region        = var.region
  ami_name      = "nodeagent-al2023-${var.architecture}-${var.kubernetes}-${formatdate("YYYYMMDDhhmmss", timestamp())}"
  instance_type = var.architecture == "arm64" ? "m7g.large" : "m7i.large"
  ssh_username  = "ec2-user"
  imds_support  = "v2.0"

  source_ami_filter {
    owners      = ["amazon"]
    most_recent = true
    filters = {
      name = "al2023-ami-minimal-2023.*-kernel-6.12-${var.architecture}"
    }
  }

  launch_block_device_mappings {
    device_name           = "/dev/xvda"
    volume_size           = 20
    volume_type           = "gp3"
    delete_on_termination = true
  }
}

build {
  sources = ["source.amazon-ebs.node"]

  provisioner "file" {
    source      = var.package
    destination = "/tmp/nodeagent.rpm"
  }

  provisioner "shell" {
    execute_command  = "sudo env {{ .Vars }} bash -euo pipefail '{{ .Path }}'"
    environment_vars = ["REPOSITORY=https://pkgs.k8s.io/core:/stable:/v${var.kubernetes}/rpm/"]
    inline = [
      "cloud-init status --wait || [ $? = 2 ]", # 2 is done, with warnings
      "printf '%s\\n' '[kubernetes]' name=Kubernetes \"baseurl=$REPOSITORY\" gpgcheck=1 \"gpgkey=$REPOSITORY\"repodata/repomd.xml.key enabled=0 > /etc/yum.repos.d/kubernetes.repo",
      "dnf install -y --enablerepo=kubernetes kubelet containerd iptables-nft jq /tmp/nodeagent.rpm",
      "nodeagent prepare-image", # last: it records what is installed and clears this instance's state
    ]
  }
}
