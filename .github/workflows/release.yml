# A tag such as v0.1.0 publishes static binaries, the wasm modules, and an image for both architectures.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  binary:
    strategy:
      matrix:
        include:
          - { arch: amd64, runner: ubuntu-24.04 }
          - { arch: arm64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    env:
      ARCH: ${{ matrix.arch }}
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
      - name: Build the image, try it, and take the binary out of it
        run: |
          image="ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}-$ARCH"
          docker build -f adapter-kube/deploy/Containerfile -t "$image" .
          test "$(docker run --rm "$image" --version)" = "csr-approver ${GITHUB_REF_NAME#v}"
          docker cp "$(docker create "$image"):/csr-approver" .
          tar czf "csr-approver-linux-$ARCH.tar.gz" csr-approver LICENSE
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker push "$image"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.arch }}
          path: "*.tar.gz"

  publish:
    needs: binary
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with: { path: release, merge-multiple: true }
      - uses: mamba-org/setup-micromamba@v2
      - name: Build the wasm modules
        run: |
          adapter-wasm/build
          cp adapter-wasm/dist/opa/policy.wasm release
          npm pack ./adapter-wasm/dist/js --pack-destination release
      - name: Publish
        run: |
          image="ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}"
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
          (cd release && sha256sum -- *.*) >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --generate-notes release/* SHA256SUMS
