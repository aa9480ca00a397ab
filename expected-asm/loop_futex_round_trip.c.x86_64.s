# asmgate golden, format 1
# function: loop_futex_round_trip
# arch: x86_64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

    push   r13
    push   r12
    push   rbp
    mov    rbp, rdi
    push   rbx
    test   rdi, rdi
    je     .L6
    mov    rdi, rsi
    xor    r13d, r13d
    mov    r12d, 1
    mov    ebx, 0xca
    nop    dword ptr [rax + rax]
  .L1:                                  <- loop of 30 instructions
┌   mov    r9d, dword ptr [rdi]
│   xor    r10d, r10d
│   xor    r8d, r8d
│   mov    rax, rbx
│   mov    rsi, r12
│   mov    rdx, r12
│   add    r9d, 1
│   mov    dword ptr [rdi], r9d
│   syscall                             <- every trip makes the futex system call
│   test   rax, rax
│   js     .L4
│   mov    edx, r9d
│   jmp    .L3
│ .L2:
│┌  mov    eax, dword ptr [rdi]
││  cmp    r9d, eax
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
┊   mov    rax, r13
┊   pop    rbp
┊   pop    r12
┊   pop    r13
┊   ret
│ .L5:
│   mov    eax, dword ptr [rdi]
│   sub    eax, r9d
│   add    r13, rax
│   sub    rbp, 1
└   jne    .L1
    pop    rbx
    mov    rax, r13
    pop    rbp
    pop    r12
    pop    r13
    ret
  .L6:
    xor    r13d, r13d
    jmp    .L4
