# asmgate golden, format 1
# function: loop_receive_shared
# arch: x86_64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

    push   r15
    push   r14
    push   r13
    push   r12
    push   rbp
    push   rbx
    sub    rsp, 8
    test   rdi, rdi
    je     .L5
    shr    rcx, 3
    mov    rbp, rdi
    mov    r15, rdx
    mov    r12, r8
    mov    r14, rcx
    mov    r13d, esi
    xor    ebx, ebx
    nop    dword ptr [rax]
  .L1:                                  <- loop of 23 instructions
┌   mov    edx, 8
│   mov    rsi, r12
│   mov    edi, r13d
│   call   read                         <- every trip calls read
│   add    rbx, rax                     <- folds the result into the accumulator (rbx)
│   test   rax, rax
│   jle    .L4                          <- excused: only a failed call takes one side
│   xor    edx, edx
│   test   r14, r14
│   je     .L3
│   xor    eax, eax
│   nop    dword ptr [rax]
│ .L2:                                  <- loop of 4 instructions
│┌  add    rdx, qword ptr [r15 + rax*8]
││  add    rax, 8
││  cmp    rax, r14
│└  jb     .L2
│ .L3:
│   mov    qword ptr [r12], rdx
│   mov    rsi, r12
│   mov    edx, 8
│   mov    edi, r13d
│   call   write                        <- every trip calls write
│   add    rbx, rax                     <- folds the result into the accumulator (rbx)
│   sub    rbp, 1
└   jne    .L1
  .L4:
    add    rsp, 8
    mov    rax, rbx
    pop    rbx
    pop    rbp
    pop    r12
    pop    r13
    pop    r14
    pop    r15
    ret                                 <- returns the accumulator
  .L5:
    xor    ebx, ebx
    jmp    .L4
