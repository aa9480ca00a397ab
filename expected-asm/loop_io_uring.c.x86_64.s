# asmgate golden, format 1
# function: loop_io_uring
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
    je     .L4
    mov    rbx, rdx
    mov    rdi, rsi
    mov    rdx, rcx
    mov    r13d, ecx
    xor    r9d, r9d
    mov    r12d, 0x1aa
    nop    dword ptr [rax + rax]
  .L1:                                  <- loop of 29 instructions
┌   mov    rax, qword ptr [rbx]
│   mov    r10d, 1
│   xor    r8d, r8d
│   mov    rsi, rdx
│   mov    ecx, dword ptr [rax]
│   add    ecx, r13d
│   mov    dword ptr [rax], ecx
│   mov    rax, r12
│   syscall                             <- every trip makes the io_uring_enter system call
│   add    r9, rax                      <- folds the result into the accumulator (r9)
│   mov    rax, qword ptr [rbx + 0x10]
│   mov    esi, dword ptr [rax]
│   mov    r11, qword ptr [rbx + 8]
│   mov    eax, dword ptr [r11]
│   cmp    esi, eax
│   je     .L3
│   mov    r10, qword ptr [rbx + 0x18]
│   mov    r8d, dword ptr [rbx + 0x20]
│   nop
│ .L2:                                  <- loop of 8 instructions
│┌  mov    ecx, r8d
││  and    ecx, eax
││  add    eax, 1
││  shl    rcx, 4
││  movsxd rcx, dword ptr [r10 + rcx + 8]
││  add    r9, rcx
││  cmp    esi, eax
│└  jne    .L2
│ .L3:
│   mov    dword ptr [r11], esi
│   sub    rbp, 1
└   jne    .L1
    pop    rbx
    mov    rax, r9
    pop    rbp
    pop    r12
    pop    r13
    ret                                 <- returns the accumulator
  .L4:
    xor    r9d, r9d
    pop    rbx
    pop    rbp
    mov    rax, r9
    pop    r12
    pop    r13
    ret
