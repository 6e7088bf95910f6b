# Compiles a kernel with the body $1, after the declarations $2, with the flags $3.
printf '%b\n' 'target triple = "amdgcn-amd-amdhsa"' "$2" \
    'define amdgpu_kernel void @k(i1 %c, ptr %p) {' "$1" 'ret void' '}' | "$LOWR" - -o - $3
