# asmgate golden, format 1
# function: loop_futex_echo
# arch: x86_64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

    push   r13
    mov    r13, rdi
    push   r12
    push   rbp
    push   rbx
    mov    r9d, dword ptr [rsi]
    and    r9d, 0xfffffffe
    test   rdi, rdi
    je     .L6
    mov    rdi, rsi
    xor    ebp, ebp
    mov    ebx, 0xca
    mov    r12d, 1
    nop    dword ptr [rax]
  .L1:                                  <- loop of 27 instructions
┌   mov    edx, r9d
│   jmp    .L3
│ .L2:
│┌  mov    eax, dword ptr [rdi]
││  cmp    eax, r9d
││  jne    .L5
││.L3:                                  <- loop of 12 instructions
││  xor    r10d, r10d
││  xor    r8d, r8d
││  mov    rax, rbx
││  xor    esi, esi
││  syscall                             <- every trip makes the futex system call
││  test   rax, rax
││  je     .L2
││  cmp    rax, -0xb
│└  je     .L2
┊ .L4:
┊   pop    rbx
┊   mov    rax, rbp
┊   pop    rbp
┊   pop    r12
┊   pop    r13
┊   ret
│ .L5:
│   add    r9d, 2
│   xor    r10d, r10d
│   xor    r8d, r8d
│   mov    rax, rbx
│   mov    rsi, r12
│   mov    rdx, r12
│   mov    dword ptr [rdi], r9d
│   syscall                             <- every trip makes the futex system call
│   test   rax, rax
│   js     .L4
│   add    rbp, 1
│   cmp    r13, rbp
└   jne    .L1
    pop    rbx
    mov    rax, rbp
    pop    rbp
    pop    r12
    pop    r13
    ret
  .L6:
    xor    ebp, ebp
    jmp    .L4
